package filters

import (
	"strconv"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/template"
)

// maxKeptText is the most scratch space that one request leaves to the next.
const maxKeptText = 32 << 10

// Caller is the filter.Caller that gw's own filters are given.
type Caller interface {
	filter.Caller
	State() *State
	// Memory counts what a filter keeps for the request.
	Memory() *budget.Account
	// Task runs the request. A filter calls its Leave before anything slow.
	Task() *task.Task
	// AddForwarding adds the fields by which gw tells an endpoint of the client and of itself.
	AddForwarding(wire.Fields) wire.Fields
	// Expand fills in a template for a target, or with nil for the client's own. The text lasts as long as the request.
	Expand(t template.Template, target []byte) []byte
	// Certificate returns the one that is verified for the request's host, or nil.
	Certificate() *server.Certificate
}

// State is what gw's own filters remember of one request.
type State struct {
	// First is the state of the open stream that filter.Request.Again asks about.
	First *State

	// text backs what filters add to the request. It only grows during a
	// request, so a slice of it stays true.
	text     []byte
	identity []byte

	// A request may meet several filters of one kind, so each writes under its own key.
	slots   []slot
	cookies wire.Fields      // that sign-in services set
	signers []*webhookSecret // those that may have signed the body
}

// slot is one thing that a filter has found.
type slot struct {
	key   slotKey
	value []byte
}

// slotKey names a slot in a way that outlasts a reload.
type slotKey struct{ filter, name string }

// signedSlot has a verified JWT without its signature, of which ECDSA allows two.
var signedSlot = slotKey{filter: "jwt signed"}

func claimSlot(name string) slotKey { return slotKey{"jwt", name} }

func (s *State) set(key slotKey, value []byte) { s.slots = append(s.slots, slot{key, value}) }

// get returns the first value that was set for key.
func (s *State) get(key slotKey) (value []byte, ok bool) {
	for i := range s.slots {
		if s.slots[i].key == key {
			return s.slots[i].value, true
		}
	}
	return nil, false
}

// Cookies returns the Set-Cookie fields with which sign-in services have admitted the request.
func (s *State) Cookies() wire.Fields { return s.cookies }

// Reset readies the state for a new request.
func (s *State) Reset() {
	if cap(s.text) > maxKeptText {
		s.text = nil
	}
	clear(s.cookies)
	clear(s.slots)
	*s = State{text: s.text[:0], identity: s.identity[:0], cookies: s.cookies[:0], slots: s.slots[:0]}
}

func stateOf(r *filter.Request) *State { return r.Caller.(Caller).State() }

func taskOf(r *filter.Request) *task.Task { return r.Caller.(Caller).Task() }

// keep returns a copy of p that lasts until the request has ended.
func (s *State) keep(p []byte) []byte {
	start := len(s.text)
	s.text = append(s.text, p...)
	return s.text[start:len(s.text):len(s.text)]
}

func (s *State) keepField(f wire.Field) wire.Field {
	return wire.Field{Name: s.keep(f.Name), Value: s.keep(f.Value), Kind: f.Kind}
}

// addIdentity adds what one filter has verified to r.Identity, as in
// "jwt 15:https://id.test 2:u1;". Each part has its length before it, so no
// name can pass for one of another issuer or kind.
func addIdentity(r *filter.Request, kind string, parts ...[]byte) {
	s := stateOf(r)
	s.identity = append(s.identity, kind...)
	for _, part := range parts {
		s.identity = append(s.identity, ' ')
		s.identity = strconv.AppendInt(s.identity, int64(len(part)), 10)
		s.identity = append(s.identity, ':')
		s.identity = append(s.identity, part...)
	}
	s.identity = append(s.identity, ';')
	r.Identity = s.identity
}

// onlyValue returns the value of a header that the request has exactly once, or
// nil. Of two, gw cannot know which one the endpoint would believe.
func onlyValue(r *filter.Request, name string) (value []byte) {
	count := 0
	for i := range r.Header {
		if wire.EqualFold(r.Header[i].Name, name) {
			value = r.Header[i].Value
			count++
		}
	}
	if count != 1 {
		return nil
	}
	return value
}

// credentials returns what follows scheme, which ends in a space, in Authorization; or nil.
func credentials(r *filter.Request, scheme string) []byte {
	value := onlyValue(r, "Authorization")
	if !wire.HasPrefixFold(value, scheme) {
		return nil
	}
	return wire.Trim(value[len(scheme):])
}
