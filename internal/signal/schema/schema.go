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

	"github.com/gw/gw/internal/proto/textfile"
)

const (
	maxFileMiB = 4
	// maxMessage bounds the text of a breach, since a client chooses the names in it.
	maxMessage = 400
	// maxCheckers is how many signals one schema checks at a time.
	maxCheckers = 8
	// The library keeps an error, with its whole path, for each value that fails. These bound that memory.
	maxDepth, maxValues = 32, 32768
	// Signals with largeValues or more are checked one at a time.
	largeValues = 2048
	// maxSteps bounds the time: under a oneOf that refers to itself, each level of a signal doubles the work.
	maxSteps = 200_000
)

var largeTurn sync.Mutex

var (
	errRemote   = errors.New("gw fetches no schema; save it as a file beside this one, and name that in $ref, with no URL in $id")
	errTooLarge = fmt.Errorf("has more than %d values or %d levels, which is too many for a schema", maxValues, maxDepth)
	errTooLong  = fmt.Errorf("takes more than %d steps to check against the schema", maxSteps)
)

// Schema is safe for concurrent use.
type Schema struct {
	path     string
	files    files
	checkers chan *checker // those that are free; nil for one that was not needed yet
}

// checker is a compiled schema that counts the steps of one check.
type checker struct {
	compiled *jsonschema.Schema
	steps    int
}

// Load reads a schema, and the files that it refers to.
func Load(path string) (*Schema, error) {
	s := &Schema{path: path, files: files{}, checkers: make(chan *checker, min(runtime.GOMAXPROCS(0), maxCheckers))}
	first, err := s.newChecker()
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	s.checkers <- first
	for len(s.checkers) < cap(s.checkers) {
		s.checkers <- nil
	}
	return s, nil
}

// newChecker reads files only the first time.
func (s *Schema) newChecker() (_ *checker, err error) {
	c, compiler := new(checker), jsonschema.NewCompiler()
	compiler.UseLoader(s.files)
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "urn:gw:steps",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return c, nil },
	})
	c.compiled, err = compiler.Compile(s.path)
	return c, err
}

// files has the documents by their URLs.
type files map[string]any

// Load implements jsonschema.URLLoader.
func (f files) Load(url string) (any, error) {
	if document, known := f[url]; known {
		return document, nil
	}
	path, err := jsonschema.FileLoader{}.ToFile(url)
	if err != nil {
		return nil, errRemote
	}
	text, err := textfile.Read(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), syntax)
	}
	f[url], err = jsonschema.UnmarshalJSON(strings.NewReader(text))
	return f[url], err
}

// Check returns a place at which a valid JSON object breaks the schema, and the rule. It may wait for a turn.
func (s *Schema) Check(signal []byte) (err error) {
	size := measure(signal)
	if size.depth > maxDepth || size.values > maxValues {
		return errTooLarge
	}
	if size.values >= largeValues {
		largeTurn.Lock()
		defer largeTurn.Unlock()
	}
	c := <-s.checkers
	defer func() { s.checkers <- c }()
	if c == nil {
		c, _ = s.newChecker() // the same documents have compiled before
	}
	// Numbers are float64: exact ones would let 1e999999 take a core for long.
	var value any
	if json.Unmarshal(signal, &value) != nil {
		return errors.New("has a number that is too large to check")
	}
	if countMembers(value) != size.members { // the schema would judge the last, and another reader may take the first
		return errors.New("has an object with two members of one name")
	}
	return c.check(value)
}

func (c *checker) check(value any) (err error) {
	defer func() {
		if c.steps > maxSteps {
			_ = recover() // that of Validate
			err = errTooLong
		}
	}()
	c.steps = 0
	err = c.compiled.Validate(value)
	if breach, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return fmt.Errorf("%.*s", maxMessage, describe(breach))
	}
	return err
}

// Validate implements jsonschema.SchemaExt, for each subschema. A panic is the only way to stop the library.
func (c *checker) Validate(*jsonschema.ValidatorContext, any) {
	c.steps++
	if c.steps > maxSteps {
		panic(errTooLong)
	}
}
