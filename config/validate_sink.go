package config

import (
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var (
	kafkaTopic  = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	natsSubject = regexp.MustCompile(`^[^\x00-\x20\x7f.*>{}]+(\.[^\x00-\x20\x7f.*>{}]+)*$`)
	s3Bucket    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]+[A-Za-z0-9]$`)
	s3Region    = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
	s3Prefix    = regexp.MustCompile(`^([^\x00-\x1f\x7f{}]|\{date\}|\{hour\})*$`)
)

// maxPrefixBytes leaves room for gw's part of an object's name, of 1,024 bytes in all.
const maxPrefixBytes = 512

func (v *validator) sink(key string, s Sink) {
	var kinds, set []string
	for _, f := range fieldsOf(reflect.TypeFor[Sink]()) {
		kinds = append(kinds, f.key)
		if !reflect.ValueOf(s).Field(f.index).IsZero() {
			set = append(set, f.key)
		}
	}
	switch {
	case len(set) != 1:
		v.fail(key, "needs exactly one of %s", strings.Join(kinds, ", "))
	case s.Kafka != nil:
		v.kafka(key+".kafka", s.Kafka)
	case s.NATS != nil:
		v.nats(key+".nats", s.NATS)
	case s.S3 != nil:
		v.s3(key+".s3", s.S3)
	}
}

// sinkRoute refuses the keys that are about HTTP.
func (v *validator) sinkRoute(key string, r *Route) {
	v.refer(key+".sink", "sink", r.Sink, v.sinkNames)
	unused(v, key+".signal", *r.Signal, "with sink; it is for a pool", "path", "origins", "service", "headers", "format", "gzip", "retry_on", "split_on")
	if r.Signal.Key != "" && r.Signal.Concurrency > 1 {
		v.fail(key+".signal.concurrency", "must be 1 with sink and key, since one batch at a time keeps the order; raise max_batch_bytes instead")
	}
}

func (v *validator) kafka(key string, k *Kafka) {
	if len(k.Brokers) == 0 {
		v.fail(key+".brokers", "needs at least one, such as 127.0.0.1:9092")
	}
	for i, broker := range k.Brokers {
		if strings.ContainsAny(broker, "/@,") { // a URL may hold a password
			v.fail(item(key+".brokers", i), "must be one host:port, with no scheme")
		} else {
			v.hostPort(item(key+".brokers", i), broker)
		}
	}
	if !kafkaTopic.MatchString(k.Topic) || len(k.Topic) > 249 {
		v.fail(key+".topic", `needs 1 to 249 ASCII letters, digits, ".", "_" and "-"`)
	}
	if k.TLS != nil {
		v.poolTLS(key+".tls", *k.TLS)
	}
	if k.SASL != nil {
		v.required(key+".sasl.user", k.SASL.User)
		v.required(key+".sasl.password", k.SASL.Password)
	}
}

// nats never quotes the URL, which may hold a password.
func (v *validator) nats(key string, n *NATS) {
	for server := range strings.SplitSeq(n.URL, ",") {
		if !isServerURL(strings.TrimSpace(server), "nats", "tls") {
			v.fail(key+".url", "must be like nats://host:4222 or tls://host:4222; write a password's marks as in a URL, such as %%2F for /")
			break
		}
	}
	if !natsSubject.MatchString(n.Subject) {
		v.fail(key+".subject", "must be like events or shop.orders, with no space, wildcard or template")
	}
	if n.TLS != nil {
		v.poolTLS(key+".tls", *n.TLS)
	}
}

func (v *validator) s3(key string, s *S3) {
	if !s3Bucket.MatchString(s.Bucket) || len(s.Bucket) > 63 {
		v.fail(key+".bucket", "must be a bucket's name of 3 to 63 characters, with no s3:// or /; a folder goes in prefix")
	}
	switch {
	case !s3Prefix.MatchString(s.Prefix) || len(s.Prefix) > maxPrefixBytes:
		v.fail(key+".prefix", "must be at most %d bytes of text, with braces only in {date} and {hour}", maxPrefixBytes)
	case strings.HasPrefix(s.Prefix, "/") || strings.Contains(s.Prefix, "//") || strings.Contains("/"+s.Prefix, "/./") || strings.Contains("/"+s.Prefix, "/../"):
		v.fail(key+".prefix", `must not start with /, or have a folder that is empty, "." or ".."`)
	}
	if !s3Region.MatchString(s.Region) {
		v.fail(key+".region", "must be like eu-west-1")
	}
	if s.Endpoint != "" && (!isServerURL(s.Endpoint, "http", "https") || strings.Contains(s.Endpoint, "@")) {
		v.fail(key+".endpoint", "must be like https://host:9000, with no path; credentials go in $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY")
	}
}

// isServerURL reports whether text names a server by one of the schemes, and nothing on it.
func isServerURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	return err == nil && slices.Contains(schemes, u.Scheme) && u.Hostname() != "" && (u.Port() == "" || isHostPort(u.Host)) &&
		strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment == ""
}
