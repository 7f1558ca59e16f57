package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gw/gw/internal/netaddr"
)

// jsonPointer is the syntax of RFC 6901, section 3.
var jsonPointer = regexp.MustCompile(`^(/([^~/]|~[01])*)*$`)

func (v *validator) signal(routeKey string, r *Route) {
	key, s := routeKey+".signal", r.Signal
	unused(v, routeKey, *r, "on a signal route; use signal.path", "strip_prefix")
	unused(v, routeKey, *r, "on a signal route; use signal.headers", "request_headers")
	unused(v, routeKey, *r, "on a signal route", "rewrite_host")
	if len(r.Methods) > 0 && !slices.Contains(r.Methods, "POST") {
		v.fail(routeKey+".methods", "needs POST on a signal route")
	}
	if s.Path != r.Path && r.Sink == "" {
		v.target(key+".path", s.Path)
	}
	for i, origin := range s.Origins {
		v.origin(item(key+".origins", i), origin)
	}
	if s.Ack == "stored" && len(s.Origins) > 0 {
		v.fail(key+".origins", "needs ack: queued or ack: delivered; the default is stored, and an origin's waiter does not outlive a restart")
	}
	v.pointer(key+".key", s.Key)
	v.pointer(key+".unwrap", s.Unwrap)
	if s.ID != nil {
		v.signalID(key+".id", s.ID)
	}
	v.when(key, r)
	if s.Reply != nil {
		v.reply(key+".reply", s.Reply)
	}
	if len(s.Origins) == 0 {
		unused(v, key, *s, "without origins", "max_origins")
	}
	v.headerValue(key+".service", s.Service)
	v.sentHeaders(key+".headers", s.Headers, "a batch carries its endpoint's")
	if s.Envelope != nil {
		v.envelopeHeaders(key+".envelope.headers", s.Envelope.Headers)
	}
	v.statuses(key+".retry_on", s.RetryOn, 300)
	v.statuses(key+".split_on", s.SplitOn, 300)
	v.ordered(key, "retry_backoff", s.RetryBackoff, "max_retry_backoff", s.MaxRetryBackoff)
	if s.TTL > 0 && s.Linger >= s.TTL {
		v.fail(key+".linger", "must be less than ttl, or signals expire while they wait")
	}
	if s.Ack == "stored" {
		return
	}
	unused(v, key, *s, "without ack: stored", "spool_bytes")
	if s.DeadLetter == "" {
		unused(v, key, *s, "without dead_letter", "dead_letter_bytes")
	}
}

func (v *validator) signalID(key string, id *SignalID) {
	if (id.Field == "") == (id.Header == "") {
		v.fail(key, "needs one of field and header")
	}
	v.pointer(key+".field", id.Field)
	v.clientKey(key, Key{Header: id.Header})
	if slices.Contains(secretHeaders, strings.ToLower(id.Header)) {
		v.fail(key+".header", "%s holds secrets, and is the same for many signals", id.Header)
	}
}

func (v *validator) when(key string, r *Route) {
	if !r.Internal {
		unused(v, key, *r.Signal, "without internal: true, since a route keeps every signal that a client gives it", "when")
	}
	for _, pointer := range slices.Sorted(maps.Keys(r.Signal.When)) {
		v.pointer(key+".when."+pointer, pointer)
		if len(r.Signal.When[pointer]) == 0 {
			v.fail(key+".when."+pointer, "needs at least one value, or the route takes nothing")
		}
	}
}

func (v *validator) envelopeHeaders(key string, names []string) {
	v.tokens(key, "header name", names)
	for i, name := range names {
		switch {
		case name == "*":
			v.fail(item(key, i), "would keep every header, passwords and cookies too; give the start of the names, as in ce-*")
		case strings.Contains(strings.TrimSuffix(name, "*"), "*"):
			v.fail(item(key, i), "%q may have a star only at its end, as in ce-*", name)
		}
	}
}

func (v *validator) pointer(key, pointer string) {
	if !jsonPointer.MatchString(pointer) {
		v.fail(key, `%q is not a JSON Pointer such as /user/id, in which "~0" is "~" and "~1" is "/"`, pointer)
	}
}

func (v *validator) reply(key string, r *Reply) {
	if r.Status/100 != 2 {
		v.fail(key+".status", "must be from 200 to 299, or senders repeat what gw has taken")
		return
	}
	if r.Status == 204 || r.Status == 205 {
		unused(v, key, *r, "with a status that has no body", "body")
	}
	v.headerValue(key+".content_type", r.ContentType)
}

func (v *validator) origin(key, origin string) {
	switch _, _, isNetwork := netaddr.ParseNetworkPort(origin); {
	case origin == "pool", isNetwork:
	case !strings.Contains(origin, ":"):
		v.fail(key, "%q is not pool, host:port or CIDR:port", origin)
	case strings.Contains(origin, "/"):
		v.fail(key, "%q is not CIDR:port, such as 10.0.0.0/8:8080 or [fd00::/8]:8080", origin)
	default:
		v.hostPort(key, origin)
	}
}
