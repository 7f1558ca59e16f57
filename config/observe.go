package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gw/gw/internal/netaddr"
)

// Tracing sends spans to an OpenTelemetry collector, over OTLP/HTTP.
type Tracing struct {
	// Endpoint is the collector's URL; gw adds /v1/traces. The default comes from OTEL_EXPORTER_OTLP_ENDPOINT, or else is http://localhost:4318.
	Endpoint string `key:"endpoint"`
	// Sample is the share of requests that get spans. The default comes from OTEL_TRACES_SAMPLER, or else is 0.01.
	Sample *float64 `key:"sample" max:"1"`
}

// AccessFields adds to each line of the access log.
type AccessFields struct {
	// Headers are the request headers to log.
	Headers []string `key:"headers"`
	// Query logs the query as the client sent it, with any secret in it.
	Query bool `key:"query"`
	// RequestBytes logs the size of the request's body.
	RequestBytes bool `key:"request_bytes"`
}

const maxLoggedHeaders = 32

var secretHeaders = []string{"authorization", "proxy-authorization", "cookie", "set-cookie", "gw-wait-id"}

func (v *validator) accessFields(log Log) {
	if log.AccessFields == nil {
		return
	}
	const key = "log.access_fields.headers"
	names := log.AccessFields.Headers
	v.atMost(key, len(names), maxLoggedHeaders)
	v.tokens(key, "header name", names)
	for i, name := range names {
		if slices.Contains(secretHeaders, strings.ToLower(name)) {
			v.fail(fmt.Sprintf("%s[%d]", key, i), "%s holds secrets, which must stay out of the log", name)
		}
	}
}

func (v *validator) tracing(t *Tracing) {
	if t == nil || t.Endpoint == "" {
		return
	}
	switch u, ok := netaddr.ParseHTTPURL(t.Endpoint); {
	case !ok:
		v.fail("tracing.endpoint", "must be an http or https URL, such as http://127.0.0.1:4318")
	case u.User != nil || u.RawQuery != "":
		v.fail("tracing.endpoint", "must have no password or query; put credentials in OTEL_EXPORTER_OTLP_HEADERS")
	}
}
