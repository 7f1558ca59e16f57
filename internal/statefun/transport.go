package statefun

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/units"
)

const (
	asyncTransport    = "io.statefun.transports.v1/async"
	blockingTransport = "io.statefun.transports.v1/okhttp"
)

// StateFun's defaults, from its NettyRequestReplySpec. A timeouts block and the
// blocking transport have shorter ones of their own.
const (
	defaultCall, defaultConnect   = 2 * time.Minute, 20 * time.Second
	timeoutsCall, timeoutsConnect = time.Minute, 10 * time.Second

	defaultPoolTTL  = 15 * time.Second
	defaultPoolSize = 1024
	defaultPayload  = 32 << 20
	firstBackoff    = 4 * time.Millisecond
)

// transport reads the transport of an endpoint's spec.
func (l *loader) transport(e *Endpoint, spec block, defaultTransport string) {
	keys := l.block(spec.get("transport"))
	l.only(keys, "type", "call", "connect", "pool_ttl", "pool_size", "payload_max_bytes", "timeouts",
		"trust_cacerts", "client_cert", "client_key", "client_key_password")

	call, connect := defaultCall, defaultConnect
	switch kind, _ := l.text(keys.get("type")); cmp.Or(strings.ToLower(kind), defaultTransport) {
	case asyncTransport:
	case blockingTransport:
		call, connect = timeoutsCall, timeoutsConnect
	default:
		l.fail(keys.get("type"), "gw does not know the transport %q: use %s", kind, asyncTransport)
	}
	call, connect = l.timeout(keys.get("call"), call), l.timeout(keys.get("connect"), connect)

	// As in StateFun, a timeouts block decides both, whatever stands beside it.
	for _, v := range []value{spec.get("timeouts"), keys.get("timeouts")} {
		if v.node == nil {
			continue
		}
		timeouts := l.block(v)
		l.only(timeouts, "call", "connect", "read", "write") // the async transport ignores the last two
		call, connect = l.timeout(timeouts.get("call"), timeoutsCall), l.timeout(timeouts.get("connect"), timeoutsConnect)
	}

	e.Pool.Transport = config.Transport{
		Call:            call,
		Connect:         connect,
		PoolTTL:         new(l.duration(keys.get("pool_ttl"), defaultPoolTTL)),
		PoolSize:        l.count(keys.get("pool_size"), defaultPoolSize),
		PayloadMaxBytes: config.Size(l.count(keys.get("payload_max_bytes"), defaultPayload)),
	}
	// A call carries its state and the response its effects, so a repeat is safe.
	e.Pool.Retry = config.Retry{UntilCall: true, NonIdempotent: true, Backoff: firstBackoff}
	if e.scheme == "https" {
		e.TLS = l.tls(keys)
	}
}

func (l *loader) duration(v value, otherwise time.Duration) time.Duration {
	text, ok := l.text(v)
	if !ok {
		return otherwise
	}
	spelt := text
	if strings.Trim(text, "0123456789") == "" {
		spelt += "ms" // as Flink reads a bare number
	}
	d, err := units.ParseDuration(spelt)
	if err != nil {
		l.fail(v, "%q: %v", text, err)
		return otherwise
	}
	return d
}

func (l *loader) timeout(v value, otherwise time.Duration) time.Duration {
	d := l.duration(v, otherwise)
	if d == 0 {
		l.fail(v, "must be above 0")
	}
	return d
}

// count reads a Java int above 0.
func (l *loader) count(v value, otherwise int) int {
	text, ok := l.text(v)
	if !ok {
		return otherwise
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || n < 1 {
		l.fail(v, "%q is not a whole number from 1 to 2147483647", text)
	}
	return int(n)
}
