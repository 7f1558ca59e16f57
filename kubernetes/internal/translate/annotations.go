package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gw/gw/config"
)

// ownPrefix begins gw's own annotations.
const ownPrefix = "gw.ingress.kubernetes.io/"

// annotations are those of one object that have one prefix. Reading one removes
// it, so what is left at the end is what gw does not know.
type annotations struct {
	prefix string
	unread map[string]string
	faults []error
}

func annotationsOf(from *source, prefix string) *annotations {
	a := &annotations{prefix: prefix, unread: map[string]string{}}
	for key, value := range from.object.GetAnnotations() {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			a.unread[name] = strings.TrimSpace(value)
		}
	}
	return a
}

func (a *annotations) text(name string) string {
	value := a.unread[name]
	delete(a.unread, name)
	return value
}

func (a *annotations) fail(name string, err error) {
	a.faults = append(a.faults, fmt.Errorf("%s%s: %w", a.prefix, name, err))
}

// read returns an annotation's value, or fallback if it is absent or has a fault.
func read[T any](a *annotations, name string, fallback T, parse func(string) (T, error)) T {
	text := a.text(name)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		a.fail(name, err)
		return fallback
	}
	return value
}

func (a *annotations) flag(name string, fallback bool) bool {
	return read(a, name, fallback, func(text string) (bool, error) {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return false, fmt.Errorf("%q is not true or false", text)
		}
		return value, nil
	})
}

func (a *annotations) number(name string, fallback int) int {
	return read(a, name, fallback, parseNumber)
}

func parseNumber(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 to 2147483647", text)
	}
	return int(n), nil
}

func splitList(text string) []string {
	if items := strings.Fields(strings.ReplaceAll(text, ",", " ")); len(items) > 0 {
		return items
	}
	return nil
}

// listOf makes a parser of a list from that of one item.
func listOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (items []T, err error) {
		for _, item := range splitList(text) {
			value, err := parse(item)
			if err != nil {
				return nil, err
			}
			items = append(items, value)
		}
		if items == nil {
			return nil, fmt.Errorf("%q lists nothing", text)
		}
		return items, nil
	}
}

// takeFault returns the faults since the last call, or nil.
func (a *annotations) takeFault() (all error) {
	for _, fault := range a.faults {
		all = joinFaults(all, fault)
	}
	a.faults = nil
	return all
}

// reportRest tells of the annotations that nothing has read, and of values that could not be used.
func (t *translator) reportRest(from *source, a *annotations) {
	for _, fault := range a.faults {
		t.addEvent(from, reasonIgnored, "ignored: %v", withCause(CauseAnnotation, fault))
	}
	for _, name := range slices.Sorted(maps.Keys(a.unread)) {
		if isUnknownOwn(a.prefix + name) {
			continue // it has closed the route
		}
		t.report(from, effectOfIgnoring(a.prefix, name, a.unread[name]), CauseAnnotation, "ignored: "+a.prefix+name+" has no counterpart in gw, or no effect here")
	}
}

// applyOwnAnnotations sets what gw's annotations say of an object's routes and pools. gw judges the values.
func (t *translator) applyOwnAnnotations(r *route, pool *config.Pool) {
	a := annotationsOf(r.from, ownPrefix)
	a.text(shareHost) // assignHosts reads it
	if _, wanted := a.unread["signal"]; wanted {
		r.Signal = &config.Signal{
			Ack: cmp.Or(a.text("signal"), "stored"), Path: a.text("signal-path"), Format: a.text("signal-format"),
			MaxBatch: a.number("signal-max-batch", 0), Gzip: a.flag("signal-gzip", false),
			TTL: read(a, "signal-ttl", 0, time.ParseDuration), Linger: read(a, "signal-linger", 0, time.ParseDuration),
		}
	}
	pool.Balance = cmp.Or(a.text("balance"), pool.Balance)
	if key := (config.Key{Header: a.text("hash-header"), Cookie: a.text("hash-cookie")}); key != (config.Key{}) {
		pool.Hash = key
	}
	if kind := a.text("probe"); kind != "" {
		pool.Probe = &config.Probe{Type: kind, Path: a.text("probe-path"), Interval: read(a, "probe-interval", 0, parseInterval)}
	}
	pool.Retry.Attempts = a.number("retry-attempts", pool.Retry.Attempts)
	pool.Retry.On = read(a, "retry-on", nil, listOf(parseNumber))
	pool.Retry.NonIdempotent = a.flag("retry-non-idempotent", false)
	r.fail(a.takeFault())
	t.applyRouteAnnotation(r, a)
	t.reportRest(r.from, a)
}

// parseInterval keeps one object's probes from taking the time of all.
func parseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err == nil && interval < 100*time.Millisecond {
		return 0, fmt.Errorf("%s is less than 100ms", text)
	}
	return interval, err
}
