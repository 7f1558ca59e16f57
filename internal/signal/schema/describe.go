package schema

import (
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var escapeStep = strings.NewReplacer("~", "~0", "/", "~1")

// describe quotes no value of the signal, since the log gets the text too.
func describe(breach *jsonschema.ValidationError) string {
	for len(breach.Causes) > 0 && !isChoice(breach.ErrorKind) {
		breach = breach.Causes[0]
	}
	var place strings.Builder
	for _, step := range breach.InstanceLocation {
		place.WriteString("/" + escapeStep.Replace(step))
	}
	rule := strings.Join(breach.ErrorKind.KeywordPath(), "/")
	switch k := breach.ErrorKind.(type) {
	case *kind.Type, *kind.Required, *kind.DependentRequired, *kind.AdditionalProperties, *kind.Enum, *kind.Const:
		rule += ": " + k.LocalizedString(message.NewPrinter(language.English))
	case *kind.Pattern:
		rule += ": " + k.Want
	case *kind.Format:
		rule += ": " + k.Want
	case *kind.RefCycle:
		rule = "its $ref leads back to itself"
	case *kind.Not:
		rule = "not"
	case *kind.FalseSchema:
		rule = "nothing is allowed here"
	}
	if place.Len() == 0 {
		return "breaks the schema (" + rule + ")"
	}
	return "breaks the schema at " + place.String() + " (" + rule + ")"
}

// isChoice reports whether no single cause is the fault.
func isChoice(k jsonschema.ErrorKind) bool {
	switch k.(type) {
	case *kind.AnyOf, *kind.OneOf, *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		return true
	}
	return false
}
