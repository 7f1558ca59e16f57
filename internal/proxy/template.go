package proxy

import (
	"bytes"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/template"
)

// urlTemplate parses a template of a valid route. It returns nil for an unset one.
func urlTemplate(cfg *config.Route, text string) template.Template {
	if text == "" {
		return nil
	}
	parsed, _ := template.ParseURL(text, template.Groups(cfg.PathRegex)) // Validate has parsed it
	return parsed
}

// expand appends a template, filled in for the request, to x.text, and returns where it starts.
func (x *exchange) expand(t template.Template) (start int) {
	if slices.ContainsFunc(t, func(part template.Part) bool { return part.Kind == template.RequestID }) {
		x.id() // which writes to x.text itself
	}
	start = len(x.text)
	for i := range t {
		switch part := &t[i]; part.Kind {
		case template.Literal:
			x.text = append(x.text, part.Text...)
		case template.ClientIP:
			var room [64]byte
			x.text = part.Append(x.text, x.client.AppendTo(room[:0]))
		case template.Scheme:
			x.text = append(x.text, x.scheme()...)
		case template.Header:
			x.expandHeader(part)
		default:
			x.text = part.Append(x.text, x.templateValue(part))
		}
	}
	return start
}

func (x *exchange) templateValue(part *template.Part) []byte {
	switch part.Kind {
	case template.Host:
		name, _ := netaddr.CutPort(x.host)
		return name
	case template.Method:
		return x.req.Method
	case template.Path:
		return x.path
	case template.Query:
		if x.hasKeptQuery {
			return x.keptQuery
		}
		return x.query()
	case template.RequestID:
		return x.id()
	}
	if x.groups == nil {
		x.groups = x.found.Pattern.Groups(x.path)
	}
	return x.groups[part.Group]
}

// expandHeader appends a header as the route's filters pass it on, so that a
// template cannot take a client's word for what a filter supplies.
func (x *exchange) expandHeader(part *template.Part) {
	if wire.EqualFold(part.Text, "host") {
		x.text = part.Append(x.text, x.host)
		return
	}
	fields := x.filters.forwarded()
	if _, supplied := fields.Named(part.Text); !supplied {
		if x.withholds(part.Text) {
			return
		}
		fields = x.req.Fields
	}
	var separator []byte
	for i := range fields {
		if f := &fields[i]; wire.EqualFold(f.Name, part.Text) {
			x.text = part.Append(part.Append(x.text, separator), f.Value)
			separator = listSeparator
			if f.Kind == wire.Cookie {
				separator = cookieSeparator
			}
		}
	}
}

var listSeparator, cookieSeparator = []byte(", "), []byte("; ")

func (x *exchange) scheme() string { return router.Scheme(x.req.Fields, x.req.Peer.HTTPS()) }

func (x *exchange) query() []byte {
	_, query, _ := bytes.Cut(x.req.Target, []byte("?"))
	return query
}
