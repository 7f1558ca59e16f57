package filters

import (
	"maps"
	"net/http"
	"slices"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/template"
)

var location = wire.NewField("Location", "")

// askedHeader is one of forward_auth.headers.
type askedHeader struct {
	field wire.Field
	value template.Template
}

// parseTemplates reads those of a valid config.
func (f *forwardAuth) parseTemplates() {
	f.host, _ = template.Parse(f.cfg.Host, nil)
	f.signIn, _ = template.ParseURL(f.cfg.SignIn, nil)
	for _, name := range slices.Sorted(maps.Keys(f.cfg.Headers)) {
		value, _ := template.Parse(f.cfg.Headers[name], nil)
		f.headers = append(f.headers, askedHeader{wire.NewField(name, ""), value})
	}
}

// question returns gw's request to the service, with its fields in room.
func (f *forwardAuth) question(room wire.Fields, r *filter.Request) wire.Request {
	caller := r.Caller.(Caller)
	fields := caller.AddForwarding(append(room, r.Header...))
	fields = slices.DeleteFunc(fields, func(field wire.Field) bool { return HasName(f.omitted, field.Name) })
	// The host is the one that chose the route, whatever a proxy in front has passed on.
	fields = append(fields, forwardedMethod.With(r.Method), forwardedHost.With(r.Host), forwardedURI.With(r.Target))
	for i := range f.headers {
		header := &f.headers[i]
		fields = fields.WithoutVariable(header.field.Name)
		if value := wire.Trim(caller.Expand(header.value, r.Target)); len(value) > 0 {
			fields = append(fields, header.field.With(value))
		}
	}
	// With no Host the service gets its own, so a client cannot choose among the sites that it serves.
	request := wire.Request{Method: methodGet, Target: f.target, Fields: fields}
	if f.host != nil {
		request.Host = caller.Expand(f.host, r.Target)
	}
	return request
}

// sendToSignIn turns the service's 401 into a redirect. Its cookies may hold the state of the sign-in.
func (f *forwardAuth) sendToSignIn(r *filter.Request) filter.Verdict {
	r.Reply = slices.DeleteFunc(r.Reply, func(field wire.Field) bool { return !wire.EqualFold(field.Name, "Set-Cookie") })
	return redirect(r, f.signIn)
}

// redirect responds with a URL that is filled in for the request as the client sent it.
func redirect(r *filter.Request, url template.Template) filter.Verdict {
	r.Reply = append(r.Reply, location.With(r.Caller.(Caller).Expand(url, nil)))
	return filter.Answer(http.StatusFound, nil)
}
