package filters

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4/json"
)

// claimSet is the claims of a token, or of an object inside it.
type claimSet map[string]json.RawMessage

// find returns a claim's JSON, or nil. A name with dots, such as
// realm_access.roles, leads into objects unless a claim has that very name.
func (c claimSet) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	for i := range len(name) {
		var inner claimSet
		if name[i] == '.' && json.Unmarshal(c[name[:i]], &inner) == nil {
			return inner.find(name[i+1:])
		}
	}
	return nil
}

// read decodes a registered claim, if the token has it.
func (c claimSet) read(name string, into any) error {
	if value, ok := c[name]; ok && json.Unmarshal(value, into) != nil {
		return fmt.Errorf("the token's %s has the wrong type", name)
	}
	return nil
}

// reportsEvent tells a security event token (RFC 8417, section 2.2), such as OpenID's
// logout token, which need not have a typ: its events is an object whose names are URIs.
func (c claimSet) reportsEvent() bool {
	var events claimSet
	_ = c.read("events", &events) // one of another type is the issuer's own claim
	for name := range events {
		if strings.Contains(name, ":") {
			return true
		}
	}
	return false
}

// subjectClaim is a string or, as many applications write their users' ids, a number.
type subjectClaim []byte

func (s *subjectClaim) UnmarshalJSON(value []byte) error {
	var text string
	var number float64
	err := json.Unmarshal(value, &text)
	if err != nil {
		text, err = string(value), json.Unmarshal(value, &number)
	}
	*s = []byte(text)
	return err
}

// claimHolds reports whether a claim equals want, or has it in a list or among words.
// A number or a boolean counts as it is written.
func claimHolds(value json.RawMessage, want string) bool {
	equals := func(item json.RawMessage) bool {
		return len(item) > 0 && item[0] != '[' && item[0] != '{' && string(claimText(item)) == want
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text == want || slices.Contains(strings.Split(text, " "), want)
	}
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		return slices.ContainsFunc(list, equals)
	}
	return equals(value)
}

// claimText is a claim as a header gives it: a string as it is, a list of strings
// with commas between, and all else as JSON. A list stays JSON if an item has a
// comma or outer spaces, or "a,admin" would read as two groups.
func claimText(value json.RawMessage) []byte {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return []byte(text)
	}
	var list []string
	ambiguous := func(item string) bool { return strings.Contains(item, ",") || item != strings.TrimSpace(item) }
	if json.Unmarshal(value, &list) == nil && !slices.ContainsFunc(list, ambiguous) {
		return []byte(strings.Join(list, ","))
	}
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil {
		return nil
	}
	return compact.Bytes()
}
