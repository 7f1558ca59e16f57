// Package schema checks signals against a JSON Schema.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/gw/gw/internal/proto/textfile"
)

const (
	maxFileMiB = 4
	// maxMessage bounds the text of a breach, since a client chooses the names in it.
	maxMessage = 400
	// largeSignal is the size from which signals are checked one at a time.
	largeSignal = 64 << 10
)

// A decoded signal takes many times its bytes, so few are checked at once.
var (
	turns     = make(chan struct{}, runtime.GOMAXPROCS(0))
	largeTurn sync.Mutex
)

var errRemote = errors.New("gw fetches no schema; save it as a file beside this one, and name that in $ref")

// Schema is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Load reads a schema, and the files that it refers to.
func Load(path string) (*Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(fileLoader{})
	compiled, err := compiler.Compile(path)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return &Schema{compiled}, nil
}

type fileLoader struct{}

// Load implements jsonschema.URLLoader.
func (fileLoader) Load(url string) (any, error) {
	path, err := jsonschema.FileLoader{}.ToFile(url)
	if err != nil {
		return nil, errRemote
	}
	text, err := textfile.Read(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(strings.NewReader(text))
}

// Check returns the first place at which a signal breaks the schema, and the rule. It may wait for a turn.
func (s *Schema) Check(signal []byte) error {
	if len(signal) >= largeSignal {
		largeTurn.Lock()
		defer largeTurn.Unlock()
	} else {
		turns <- struct{}{}
		defer func() { <-turns }()
	}
	// Numbers are float64: exact ones would let 1e999999 take a core for long.
	var value any
	if json.Unmarshal(signal, &value) != nil {
		return errors.New("has a number that is too large to check")
	}
	err := s.compiled.Validate(value)
	if breach, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return fmt.Errorf("%.*s", maxMessage, describe(breach))
	}
	return err
}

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
