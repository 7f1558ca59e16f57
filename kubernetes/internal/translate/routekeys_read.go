package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/conf/yamltext"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/suggest"
)

// routeAnnotation holds route keys as YAML.
const routeAnnotation = "route"

// Each route of an object has its own copy of the keys. These bounds keep that near the size of a plain route.
const (
	maxRouteKeyBytes  = 4 << 10
	maxRouteKeyValues = 128
	// maxRouteSecretBytes is small, since each reload reads the text again.
	maxRouteSecretBytes = 64 << 10
)

var errRouteKeysTooLarge = fmt.Errorf("is too large: it may have %d bytes and %d values, with its aliases written out", maxRouteKeyBytes, maxRouteKeyValues)

// keyReader turns what a tenant has written into the keys of a config. It builds
// a new tree, so the decoder sees no key that it has not passed.
type keyReader struct {
	*translator
	from   *source
	faults []error
}

// readRouteKeys returns the keys of a route annotation, or every fault in it.
func (t *translator) readRouteKeys(from *source, text string) (*config.Route, []error) {
	root, err := parseRouteKeys(text)
	if err != nil {
		return nil, splitErrors(err)
	}
	if root == nil {
		return new(config.Route), nil
	}
	k := &keyReader{translator: t, from: from}
	keys, err := configfile.DecodeRoute(k.block("", root))
	if err != nil {
		return nil, append(k.faults, splitErrors(err)...)
	}
	if keys.Signal != nil || keys.Sink != "" { // the translation asks before gw has set its defaults
		keys.Signal = cmp.Or(keys.Signal, new(config.Signal))
		keys.Signal.Ack = cmp.Or(keys.Signal.Ack, "stored")
	}
	k.checkSizes(keys)
	k.checkGrants(keys)
	return keys, k.faults
}

// parseRouteKeys returns nil for a text with only comments.
func parseRouteKeys(text string) (*yamltext.Node, error) {
	if len(text) > maxRouteKeyBytes {
		return nil, errRouteKeysTooLarge
	}
	documents, err := yamltext.Parse("", text, yamltext.RefuseTags)
	switch {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1 || documents[0].Kind != yamltext.Mapping:
		return nil, errors.New("must be one block of route keys, such as compress: {}")
	}
	size := writtenSize{}
	return documents[0], size.add(documents[0])
}

// writtenSize measures a tree with its aliases written out.
type writtenSize struct{ bytes, values int }

// add also refuses a variable, which a config would fill in.
func (s *writtenSize) add(n *yamltext.Node) error {
	s.bytes += len(n.Text)
	s.values++
	if s.bytes > maxRouteKeyBytes || s.values > maxRouteKeyValues {
		return errRouteKeysTooLarge
	}
	if strings.Contains(strings.ReplaceAll(n.Text, "$${", ""), "${") {
		return errors.New("has no variables; write $${ for a literal ${")
	}
	inner := slices.Clone(n.Items)
	for _, e := range n.Entries {
		s.bytes += len(e.Name)
		inner = append(inner, e.Value)
	}
	for _, value := range inner {
		if err := s.add(value); err != nil {
			return err
		}
	}
	return nil
}

func splitErrors(err error) (faults []error) {
	list, ok := errors.AsType[config.Errors](err)
	if !ok {
		return []error{err}
	}
	for _, fault := range list {
		if fault.Key == "" && fault.Line > 0 {
			fault.Key = fmt.Sprintf("line %d", fault.Line)
		}
		faults = append(faults, config.Error{Key: fault.Key, Cause: fault.Cause})
	}
	return faults
}

func (k *keyReader) fail(key string, err error) {
	k.faults = append(k.faults, fmt.Errorf("%s: %w", key, err))
}

// block returns a block, or a list of them, with only what a tenant may set. prefix is its key with a final dot.
func (k *keyReader) block(prefix string, n *yamltext.Node) *yamltext.Node {
	passed := &yamltext.Node{Position: n.Position, Kind: n.Kind, Text: n.Text}
	for _, item := range n.Items {
		passed.Items = append(passed.Items, k.block(prefix, item))
	}
	for _, e := range n.Entries {
		if err := k.entry(prefix, &e); err != nil {
			k.fail(prefix+e.Name, err)
			continue
		}
		passed.Entries = append(passed.Entries, e)
	}
	return passed
}

// entry changes e to what the decoder is to get.
func (k *keyReader) entry(prefix string, e *yamltext.Entry) error {
	key := prefix + e.Name
	fileKey, poolKey := keyIn(prefix, slices.Collect(maps.Keys(secretKeys))), keyIn(prefix, serviceKeys)
	switch {
	case slices.Contains(tenantKeys, key):
		return nil
	case len(namesBelow(key+".")) > 0:
		e.Value = k.block(key+".", e.Value)
		return nil
	case e.Name == "secret" && fileKey != "":
		name, err := k.holdSecret(e.Value.Text, secretKeys[fileKey])
		return replaceEntry(e, fileKey, name, err)
	case e.Name == "service" && poolKey != "":
		name, err := k.ownPool(e.Value.Text)
		return replaceEntry(e, poolKey, name, err)
	case key == fileKey:
		return errors.New("is refused, since " + isFile + "; write secret: NAME")
	case key == poolKey:
		return errors.New("is refused, since a pool could be any namespace's; write service: NAME:PORT")
	case refusedKeys[key] != "":
		return errors.New("is refused, since " + refusedKeys[key])
	}
	return errors.New("is no key that an annotation may set" + suggest.Hint(e.Name, namesBelow(prefix)))
}

// keyIn returns the one of keys that is in the block of a prefix, or "".
func keyIn(prefix string, keys []string) string {
	for _, key := range keys {
		if prefix != "" && strings.HasPrefix(key, prefix) {
			return key
		}
	}
	return ""
}

// namesBelow returns the names that a tenant may write in the block of a prefix.
func namesBelow(prefix string) (names []string) {
	for _, key := range tenantKeys {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return names
}

func replaceEntry(e *yamltext.Entry, key, text string, err error) error {
	if err == nil {
		e.Name = key[strings.LastIndexByte(key, '.')+1:]
		e.Value = &yamltext.Node{Position: e.Position, Kind: yamltext.Scalar, Text: text}
	}
	return err
}

// holdSecret returns the name by which the gateway finds one key of a Secret of the object's namespace.
func (k *keyReader) holdSecret(written, key string) (string, error) {
	if written == "" || strings.Contains(written, "/") {
		return "", errors.New("must be the name of a Secret of this namespace")
	}
	name := Name{Namespace: k.from.namespace(), Name: written}
	found, err := k.secret(k.from, name)
	if err != nil {
		return "", err
	}
	text := found.Data[key]
	if len(text) == 0 || len(text) > maxRouteSecretBytes {
		return "", withCause(CauseSecret, fmt.Errorf("the Secret %s needs the key %s, with at most %d KiB", name, key, maxRouteSecretBytes>>10))
	}
	held := name.String() + " " + key
	k.Passwords[held] = text
	return held, nil
}

// ownPool returns the pool of a Service of the object's namespace.
func (k *keyReader) ownPool(written string) (string, error) {
	name, digits, _ := strings.Cut(written, ":")
	port, isPort := netaddr.ParsePort(digits)
	if !isPort || strings.ContainsAny(name, "./") {
		return "", errors.New("must be a Service of this namespace with its port's number, such as shop:80")
	}
	ref := gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(name), Port: new(gatewayv1.PortNumber(port))}
	return k.backendPool(&destination{owner: &gatewayRoute{from: k.from}}, ref) // which follows a BackendTLSPolicy
}

// checkSizes keeps a signal route within what it has by default. The largest of all routes sizes the gateway's memory.
func (k *keyReader) checkSizes(keys *config.Route) {
	s := keys.Signal
	if s == nil {
		return
	}
	for _, size := range []struct {
		key         string
		value, most int64
	}{
		{"signal.spool_bytes", int64(s.SpoolBytes), 1 << 30},
		{"signal.dead_letter_bytes", int64(s.DeadLetterBytes), 1 << 30},
		{"signal.queue_bytes", int64(s.QueueBytes), 64 << 20},
		{"signal.queue_capacity", int64(s.QueueCapacity), 65536},
		{"signal.concurrency", int64(s.Concurrency), 64},
		{"signal.max_batch", int64(s.MaxBatch), 65536},
		{"signal.max_batch_bytes", int64(s.MaxBatchBytes), maxSignalRequestBytes},
		{"signal.max_signal_bytes", int64(s.MaxSignalBytes), maxSignalRequestBytes},
		{"max_request_bytes", int64(keys.MaxRequestBytes), maxSignalRequestBytes},
	} {
		if size.value > size.most {
			k.fail(size.key, withCause(CauseLimit, fmt.Errorf("may be at most %d on a signal route, since all namespaces share the gateway", size.most)))
		}
	}
}

// checkGrants refuses what the operator has not opened to the namespace.
func (k *keyReader) checkGrants(keys *config.Route) {
	grants := k.settings.Defaults.grantsOf(k.from.namespace())
	errStore := withCause(CauseNotPermitted, fmt.Errorf("needs the store, which --config opens by namespaces: {%s: {store: true}}", k.from.namespace()))
	if keys.Sink != "" && !slices.Contains(grants.Sinks, keys.Sink) {
		k.fail("sink", withCause(CauseNotPermitted, fmt.Errorf("needs a sink that --config opens by namespaces: {%s: {sinks: [NAME]}}", k.from.namespace())))
	}
	if keys.Idempotency != nil && !grants.Store {
		k.fail("idempotency", errStore)
	}
	if keys.RateLimit != nil && keys.RateLimit.Shared && !grants.Store {
		k.fail("rate_limit.shared", errStore)
	}
}
