package rewrite

import (
	"bytes"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/template"
)

// URLTemplate parses a template of a valid route. It returns nil for an unset one.
func URLTemplate(cfg *config.Route, text string) template.Template {
	if text == "" {
		return nil
	}
	parsed, _ := template.ParseURL(text, template.Groups(cfg.PathRegex)) // Validate has parsed it
	return parsed
}

// expand appends a template, filled in for the request, to x.Text, and returns where it starts.
func (rw *Rules) expand(x *exchange.Exchange, t template.Template) (start int) {
	return rw.ExpandAt(x, t, x.Req.Target)
}

// ExpandAt is expand for the request as it would be with this target.
func (rw *Rules) ExpandAt(x *exchange.Exchange, t template.Template, target []byte) (start int) {
	if slices.ContainsFunc(t, func(part template.Part) bool { return part.Kind == template.RequestID }) {
		x.ID() // which writes to x.Text itself
	}
	start = len(x.Text)
	for i := range t {
		switch part := &t[i]; part.Kind {
		case template.Literal:
			x.Text = append(x.Text, part.Text...)
		case template.ClientIP:
			var room [64]byte
			x.Text = part.Append(x.Text, x.Client.AppendTo(room[:0]))
		case template.Scheme:
			x.Text = append(x.Text, x.Scheme()...)
		case template.Header:
			rw.expandHeader(x, part)
		default:
			x.Text = part.Append(x.Text, templateValue(x, part, target))
		}
	}
	return start
}

func templateValue(x *exchange.Exchange, part *template.Part, target []byte) []byte {
	switch part.Kind {
	case template.Host:
		name, _ := netaddr.CutPort(x.Host)
		return name
	case template.Method:
		return x.Req.Method
	case template.Path:
		path, _, _ := bytes.Cut(target, []byte("?"))
		return path
	case template.PathAndQuery:
		return target
	case template.Query:
		if x.HasKeptQuery {
			return x.KeptQuery
		}
		_, query, _ := bytes.Cut(target, []byte("?"))
		return query
	case template.RequestID:
		return x.ID()
	}
	if x.Groups == nil {
		x.Groups = x.Found.Pattern.Groups(x.Path)
	}
	return x.Groups[part.Group]
}

// expandHeader appends a header as the route's filters pass it on, so that a
// template cannot take a client's word for what a filter supplies.
func (rw *Rules) expandHeader(x *exchange.Exchange, part *template.Part) {
	if wire.EqualFold(part.Text, "host") {
		x.Text = part.Append(x.Text, x.Host)
		return
	}
	fields := x.Supplied()
	if _, supplied := fields.Named(part.Text); !supplied {
		if rw.withholds(x, part.Text) {
			return
		}
		fields = x.Req.Fields
	}
	var separator []byte
	for i := range fields {
		if f := &fields[i]; wire.EqualFold(f.Name, part.Text) {
			x.Text = part.Append(part.Append(x.Text, separator), f.Value)
			separator = listSeparator
			if f.Kind == wire.Cookie {
				separator = cookieSeparator
			}
		}
	}
}

var listSeparator, cookieSeparator = []byte(", "), []byte("; ")

func query(x *exchange.Exchange) []byte {
	_, query, _ := bytes.Cut(x.Req.Target, []byte("?"))
	return query
}
