package translate

import (
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
)

// headerEdit is what one statement or annotation does to a header.
type headerEdit struct {
	inResponse bool
	// beforeSignIn is set if the service of auth-url sees the edit too.
	beforeSignIn bool
	action       headerAction
	// value is as nginx writes it, and template as gw does. They differ if it has variables or braces.
	name, value, template string
}

type headerAction uint8

const (
	setHeader headerAction = iota // an empty value removes it
	addHeader
	hideHeader // removes the endpoint's, and leaves what other edits give
)

// editHeaders applies edits in their order. A route that sends nothing on takes only those of the response.
func (r *route) editHeaders(edits []headerEdit) {
	if len(edits) == 0 {
		return
	}
	r.RequestHeaders, r.ResponseHeaders = cloneRules(r.RequestHeaders), cloneRules(r.ResponseHeaders)
	for _, edit := range edits {
		switch {
		case edit.inResponse:
			edit.apply(&r.ResponseHeaders)
		case r.Redirect != nil, r.Respond != nil, r.Signal != nil:
		case strings.EqualFold(edit.name, "Host"):
			r.RewriteHost = edit.value
		default:
			edit.apply(&r.RequestHeaders)
		}
	}
}

// cloneRules is needed because routes share the rules of their Ingress.
func cloneRules(rules config.HeaderRules) config.HeaderRules {
	return config.HeaderRules{Set: maps.Clone(rules.Set), Add: maps.Clone(rules.Add), Template: maps.Clone(rules.Template), Remove: slices.Clone(rules.Remove)}
}

func (e headerEdit) apply(rules *config.HeaderRules) {
	switch isPlain := !strings.Contains(e.value, "$"); {
	case e.action == addHeader && e.value == "":
	case e.action == hideHeader:
		rules.Remove = append(rules.Remove, e.name)
	case e.action == addHeader && isPlain:
		values := append(takeHeader(rules.Add, e.name), e.value)
		rules.Add = withHeader(rules.Add, e.name, strings.Join(values, ", "))
	default:
		takeHeader(rules.Set, e.name)
		takeHeader(rules.Add, e.name)
		takeHeader(rules.Template, e.name)
		switch {
		case e.value == "":
			rules.Remove = append(rules.Remove, e.name)
		case isPlain:
			rules.Set = withHeader(rules.Set, e.name, e.value)
		default:
			rules.Template = withHeader(rules.Template, e.name, e.template)
		}
	}
}

// takeHeader removes a name in any letter case, and returns what it had.
func takeHeader(headers map[string]string, name string) (values []string) {
	for other, value := range headers {
		if strings.EqualFold(other, name) {
			values = append(values, value)
			delete(headers, other)
		}
	}
	return values
}

func withHeader(headers map[string]string, name, value string) map[string]string {
	if headers == nil {
		headers = map[string]string{}
	}
	headers[name] = value
	return headers
}
