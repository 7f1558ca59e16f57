package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Each route repeats the faults and the header edits of its snippets, so those are bounded.
const maxSnippetFaults, maxHeaderEdits = 20, 100

// snippet is what gw honours of a snippet annotation.
type snippet struct {
	text  string
	edits []headerEdit
	// locations and rewrites are those of a server-snippet, in their order.
	locations, rewrites []*location
	// fault has one for each statement that gw cannot honour.
	fault error
	// overreaches is set if the fault is that of a guest's which could take the requests of another namespace.
	overreaches bool
}

// readSnippet returns nil if the annotation is absent. take adds one statement.
func readSnippet(a *annotations, name string, take func(*snippet, statement) error) *snippet {
	s := &snippet{text: a.text(name)}
	if s.text == "" {
		return nil
	}
	statements, faults := parseStatements(s.text)
	faults = joinFaults(faults, takeEach(statements, func(next statement) error { return take(s, next) }))
	for _, fault := range eachFault(joinFaults(faults, s.checkOrder())) {
		s.fault = joinFaults(s.fault, withCause(CauseSnippet, fmt.Errorf("%s%s may guard access: %w", a.prefix, name, fault)))
	}
	return s
}

// takeEach returns the faults of the statements, and stops at maxSnippetFaults.
func takeEach(statements []statement, take func(statement) error) (faults error) {
	for _, next := range statements {
		if faults = joinFaults(faults, take(next)); len(eachFault(faults)) >= maxSnippetFaults {
			break
		}
	}
	return faults
}

// takeInLocation reads a statement of a configuration-snippet.
func (s *snippet) takeInLocation(next statement) error {
	args := next.args
	switch {
	case next.hasBlock:
	case slices.Contains([]string{"server_tokens", "access_log", "log_not_found"}, next.name):
		return nil // gw shows no version, and these change no response
	case next.name == "proxy_set_header" && len(args) == 2:
		return next.fault(s.setRequestHeader(args[0], args[1]))
	case next.name == "add_header" && (len(args) == 2 || len(args) == 3 && args[2] == "always"):
		return next.fault(s.addResponseHeader(args[0], args[1]))
	case next.name == "proxy_hide_header" && len(args) == 1:
		return next.fault(s.edit(true, hideHeader, args[0], ""))
	case slices.Contains([]string{"more_set_headers", "more_clear_headers", "more_set_input_headers", "more_clear_input_headers"}, next.name):
		return next.fault(s.setEach(next))
	}
	return next.unsupported("")
}

// takeInServer reads a statement of a server-snippet.
func (s *snippet) takeInServer(next statement) error {
	switch next.name {
	case "location":
		return s.addLocation(next)
	case "rewrite":
		return s.addRewrite(next)
	case "proxy_set_header":
		return nil // nginx ignores it there, since each location of ingress-nginx has its own
	}
	return s.takeInLocation(next)
}

// takeInAuth reads a statement of an auth-snippet.
func (s *snippet) takeInAuth(next statement) error {
	if next.name != "proxy_set_header" {
		return next.unsupported("")
	}
	if len(next.args) == 2 && strings.EqualFold(next.args[0], "Host") && hostVariable.MatchString(next.args[1]) {
		return s.edit(false, setHeader, "Host", next.args[1])
	}
	return s.takeInLocation(next)
}

func (s *snippet) edit(inResponse bool, action headerAction, name, value string) error {
	if len(s.edits) == maxHeaderEdits {
		return fmt.Errorf("more than %d headers are edited", maxHeaderEdits)
	}
	template, err := headerTemplate(value)
	if err == nil {
		s.edits = append(s.edits, headerEdit{inResponse: inResponse, action: action, name: name, value: value, template: template})
	}
	return err
}

// setRequestHeader passes over what gw does by itself.
func (s *snippet) setRequestHeader(name, value string) error {
	switch lower := strings.ToLower(name); {
	case lower == "connection", lower == "upgrade" && value != "", lower == "content-length" && value == "":
		return nil
	case lower == "x-forwarded-for" && value == "$proxy_add_x_forwarded_for":
		return nil
	case lower == "host" && hostVariable.MatchString(value):
		return nil
	case lower == "host" && strings.Contains(value, "$"):
		return errors.New("the Host must be a name, or the request's own")
	}
	return s.edit(false, setHeader, name, value)
}

func (s *snippet) addResponseHeader(name, value string) error {
	isCookie := func(e headerEdit) bool { return strings.EqualFold(e.name, "Set-Cookie") }
	// gw joins the values of one name, and a template replaces the endpoint's.
	if strings.EqualFold(name, "Set-Cookie") && (strings.Contains(value, "$") || slices.ContainsFunc(s.edits, isCookie)) {
		return errors.New("gw can add one Set-Cookie, with no variables")
	}
	return s.edit(true, addHeader, name, value)
}

// setEach reads a statement of the module headers-more, whose arguments are such as "Name: value".
func (s *snippet) setEach(next statement) error {
	for _, header := range next.args {
		name, value, _ := strings.Cut(header, ":")
		if strings.HasPrefix(name, "-") || strings.Contains(name, "*") {
			return errors.New("gw has no options and no wildcards for it")
		}
		if value = strings.TrimSpace(value); strings.Contains(next.name, "clear") {
			value = ""
		}
		var err error
		if name = strings.TrimSpace(name); strings.Contains(next.name, "input") {
			last := len(s.edits)
			if err = s.setRequestHeader(name, value); len(s.edits) > last {
				s.edits[last].beforeSignIn = true
			}
		} else {
			err = s.edit(true, setHeader, name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
