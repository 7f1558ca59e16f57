package filters

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/template"
	"github.com/gw/gw/internal/upstream"
)

// maxAuthBody bounds the body of the service's response, such as a sign-in page.
const maxAuthBody = 1 << 20

var (
	methodGet       = []byte(http.MethodGet)
	forwardedMethod = wire.NewField("X-Forwarded-Method", "")
	forwardedHost   = wire.NewField("X-Forwarded-Host", "")
	forwardedURI    = wire.NewField("X-Forwarded-Uri", "")

	// usualIdentityHeaders are those of Authelia, oauth2-proxy (two), traefik-forward-auth and many small services.
	usualIdentityHeaders = []string{"Remote-User", "X-Auth-Request-User", "Gap-Auth", "X-Forwarded-User", "X-User"}

	// notAsked are the client's headers that the service does not get.
	notAsked = []string{
		// It would take these for gw's word on what is asked for.
		"X-Forwarded-Method", "X-Forwarded-Host", "X-Forwarded-Uri", "X-Original-Method", "X-Original-Uri", "X-Original-Url", "X-Rewrite-Url",
		// These speak of a body or a resource that is not that of gw's own request.
		"Content-Length", "Content-Type", "Content-Encoding", "Expect", "Trailer",
		"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	}

	errAuthAway     = errors.New("the sign-in service gave no response")
	errAuthTooLarge = errors.New("the response of the sign-in service is over 1MiB")
)

// forwardAuth asks another service about each request.
type forwardAuth struct {
	cfg     config.ForwardAuth
	service string
	target  []byte
	omitted []string // of the client's headers
	timeout time.Duration
	pool    *upstream.Pool // set when the config is put in force

	host, signIn template.Template // either may be nil
	headers      []askedHeader
}

// authRequest is one transaction to the service. It is pooled.
type authRequest struct {
	request     wire.Request
	transaction upstream.Transaction
	user        [][]byte // the parts of the identity
}

var authRequests = sync.Pool{New: func() any { return new(authRequest) }}

func (q *authRequest) release() {
	q.transaction.Reset()
	clear(q.request.Fields)
	clear(q.user)
	q.request, q.user = wire.Request{Fields: q.request.Fields[:0]}, q.user[:0]
	authRequests.Put(q)
}

func newForwardAuth(env *Env) (filter.Filter, error) {
	cfg := env.Route.ForwardAuth
	if cfg == nil {
		return nil, nil
	}
	f := &forwardAuth{
		cfg: *cfg, service: fmt.Sprintf("forward_auth %q %q %q %q", cfg.Pool, cfg.Path, cfg.Host, cfg.Headers), target: []byte(cfg.Path),
		timeout: env.Config.Pools[cfg.Pool].Transport.Call,
	}
	f.parseTemplates()
	if cfg.IdentityHeaders == nil {
		f.cfg.IdentityHeaders = usualIdentityHeaders
	}
	// A service that echoes headers must not turn a client's claim into its own.
	f.omitted = slices.Concat(notAsked, WithoutCredentials(f.cfg.IdentityHeaders))
	lifecycle.Use(env.Parts, cfg.Pool, &f.pool)
	return f, nil
}

func (f *forwardAuth) Traits() filter.Traits {
	return filter.Traits{Guard: true, Supplies: f.cfg.CopyHeaders}
}

func (f *forwardAuth) distrust(names []string) { f.omitted = append(f.omitted, names...) }

func (f *forwardAuth) checks() []string { return []string{f.service} }

func (f *forwardAuth) Request(r *filter.Request) filter.Verdict {
	// The service routes by the path too, and may open /public/../admin by a rule for /public/.
	if path, _, _ := bytes.Cut(r.Target, []byte("?")); router.MayClimb(path) {
		return filter.Refuse(http.StatusBadRequest, `the path can be read as having a ".." segment`)
	}
	state, admitted := stateOf(r), slotKey{filter: f.service}
	admittedBefore := false
	if r.Again {
		_, admittedBefore = state.First.get(admitted)
	}
	status, body, err := f.send(r)
	noVerdict := err != nil || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
	switch {
	case noVerdict && admittedBefore:
		// A reload asks about all streams at once. The service's last word on this one stands.
		return filter.Admit()
	case errors.Is(err, errAuthTooLarge):
		r.Reply = r.Reply[:0]
		return filter.Refuse(http.StatusBadGateway, err.Error())
	case err != nil:
		r.Reply = r.Reply[:0]
		return filter.Refuse(http.StatusServiceUnavailable, err.Error())
	case status == http.StatusUnauthorized && f.signIn != nil:
		return f.sendToSignIn(r)
	case status/100 != 2:
		return filter.Answer(status, body)
	}
	state.set(admitted, nil)
	return filter.Admit()
}

// send sends the request, and copies to r what is needed of the response's head.
func (f *forwardAuth) send(r *filter.Request) (status int, body []byte, err error) {
	q := authRequests.Get().(*authRequest)
	defer q.release()
	q.request = f.question(q.request.Fields, r)
	memory := r.Caller.(Caller).Memory()
	q.transaction.Memory = memory
	q.transaction.Request, q.transaction.Task, q.transaction.Silence = &q.request, taskOf(r), f.timeout
	q.transaction.Login = wire.LoginOf(q.request.Fields)
	start := time.Now()
	if f.pool.Forward(&q.transaction, start) != nil {
		return 0, nil, errAuthAway
	}
	resp, state := &q.transaction.Response, stateOf(r)
	status = resp.Status
	if status/100 == 2 {
		f.takeUser(r, q, resp.Fields)
	} else {
		for _, field := range resp.Fields {
			if field.Kind != wire.ContentLength {
				r.Reply = append(r.Reply, state.keepField(field))
			}
		}
	}
	body, err = keepBody(state, memory, resp.Body, start.Add(f.timeout))
	q.transaction.Finish(errors.Is(err, errAuthAway) && !r.Gone())
	return status, body, err
}

// takeUser copies what a 2xx says of the client.
func (f *forwardAuth) takeUser(r *filter.Request, q *authRequest, fields wire.Fields) {
	state := stateOf(r)
	for _, field := range fields {
		if slices.ContainsFunc(f.cfg.CopyHeaders, func(name string) bool { return wire.EqualFold(field.Name, name) }) {
			r.Forward = append(r.Forward, state.keepField(field))
		}
		if wire.EqualFold(field.Name, "Set-Cookie") {
			state.cookies = append(state.cookies, state.keepField(field))
		}
	}
	q.user = append(q.user, state.keep([]byte(f.cfg.Pool)))
	for _, name := range f.cfg.IdentityHeaders {
		for _, field := range fields {
			if len(field.Value) > 0 && wire.EqualFold(field.Name, name) {
				q.user = append(q.user, state.keep([]byte(name)), field.Value)
			}
		}
	}
	// Without a name, all whom the service admits would count as one user.
	if len(q.user) > 1 {
		addIdentity(r, "forward_auth", q.user...)
	}
}

// keepBody reads a body to its end, which also frees its connection for the next request.
func keepBody(state *State, memory *budget.Account, body wire.Download, deadline time.Time) ([]byte, error) {
	start := len(state.text)
	for {
		p, err := body.Next()
		switch {
		case errors.Is(err, io.EOF):
			return slices.Clip(state.text[start:]), nil
		case err != nil, time.Now().After(deadline):
			return nil, errAuthAway
		case len(state.text)-start+len(p) > maxAuthBody:
			return nil, errAuthTooLarge
		}
		if len(state.text)-start+len(p) > buffer.ReadSize {
			if err := memory.Take(budget.Requests, 2*len(p)); err != nil { // text grows by more than it needs
				return nil, err
			}
		}
		state.text = append(state.text, p...)
	}
}
