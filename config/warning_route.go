package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gw/gw/internal/template"
	"github.com/gw/gw/internal/units"
)

var (
	// regexSyntax leaves out what real paths have, such as /Products(1) and /$metadata.
	regexSyntax = regexp.MustCompile(`\[.+\]|\||\.\+|\$$|\^|\{\d+(,\d*)?\}`)

	// nginxVariables has what a template says for each.
	nginxVariables = map[string]string{
		"remote_addr": "{client_ip}", "proxy_add_x_forwarded_for": "{client_ip}", "host": "{host}", "server_name": "{host}", "scheme": "{scheme}",
		"request_method": "{method}", "uri": "{path}", "request_uri": "{path}?{query}", "args": "{query}", "query_string": "{query}", "request_id": "{request_id}",
	}
	dollarName   = regexp.MustCompile(`\$([a-z_]+)`)
	templateName = regexp.MustCompile(`\{(` + strings.Join(template.Names, "|") + `)\}`)
)

func (w *warner) route(key string, r *Route, c *Config) {
	if regexSyntax.MatchString(r.Path) {
		w.warn(key+".path", "is plain text, but looks like a regular expression; put that in path_regex")
	}
	w.headerValues(key+".request_headers", r.RequestHeaders)
	w.headerValues(key+".response_headers", r.ResponseHeaders)
	w.urlTemplate(key+".rewrite_path", r.RewritePath)
	if r.Redirect != nil {
		w.urlTemplate(key+".redirect.to", r.Redirect.To)
	}
	if r.Signal != nil { // its bodies reach the pool in batches
		w.signalID(key+".signal.id", r, c.Sinks[r.Sink])
		return
	}
	for _, share := range append([]Share{{Pool: r.Pool}, {Pool: r.fallbackPool()}}, r.Split...) {
		if limit := c.Pools[share.Pool].Transport.PayloadMaxBytes; limit != 0 && r.MaxRequestBytes > limit {
			w.warn(key+".max_request_bytes", fmt.Sprintf("pool %q refuses a body over %s; raise its transport.payload_max_bytes too", share.Pool, units.FormatSize(int64(limit))))
		}
	}
}

func (w *warner) headerValues(key string, rules HeaderRules) {
	for _, block := range []struct {
		name   string
		values map[string]string
	}{{"set", rules.Set}, {"add", rules.Add}, {"template", rules.Template}} {
		for _, name := range slices.Sorted(maps.Keys(block.values)) {
			at, value := key+"."+block.name+"."+name, block.values[name]
			if variable, instead := nginxVariable(value); variable != "" {
				w.warn(at, fmt.Sprintf("nginx's %s is sent as plain text; under template, write %s", variable, instead))
			} else if found := templateName.FindString(value); found != "" && block.name != "template" {
				w.warn(at, found+" is sent as plain text; move this header under template")
			}
		}
	}
}

var numberedGroup = regexp.MustCompile(`\$[1-9]`)

func (w *warner) urlTemplate(key, text string) {
	if variable, instead := nginxVariable(text); variable != "" {
		w.warn(key, fmt.Sprintf("nginx's %s is plain text here; write %s", variable, instead))
	} else if found := numberedGroup.FindString(text); found != "" {
		w.warn(key, found+" is plain text here; name the group in path_regex, as in (?P<id>...), and write {id}")
	}
}

// nginxVariable finds only known names, since a secret may have a $ too.
func nginxVariable(text string) (variable, instead string) {
	for _, match := range dollarName.FindAllStringSubmatch(text, -1) {
		if known := nginxVariables[match[1]]; known != "" {
			return match[0], known
		}
		if header, ok := strings.CutPrefix(match[1], "http_"); ok && header != "" {
			return match[0], "{header." + strings.ReplaceAll(header, "_", "-") + "}"
		}
	}
	return "", ""
}

func (w *warner) signalID(key string, r *Route, to Sink) {
	s := r.Signal
	hasPlace := to.Kafka != nil || to.NATS != nil || s.Format == "bulk" || s.Envelope != nil && s.Envelope.ID
	if s.ID != nil && !hasPlace {
		w.warn(key, "does not reach this sink; add envelope: {id: true}")
	}
}
