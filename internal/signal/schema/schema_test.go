package schema

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// load writes the files, and loads the first.
func load(t *testing.T, namesAndTexts ...string) (*Schema, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my schemas")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(namesAndTexts); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, namesAndTexts[i]), []byte(namesAndTexts[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, namesAndTexts[0]))
}

func TestBreachNamesThePlaceAndTheRule(t *testing.T) {
	s, err := load(t,
		"order.json", "\ufeff"+`{"required": ["items"],`+"\r\n"+`"properties": {"items": {"items": {"$ref": "item.json"}}, "a/b": false,
			"card": {"pattern": "^[0-9]+$"}, "user": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}`,
		"item.json", `{"properties": {"price": {"type": "number", "minimum": 0, "multipleOf": 0.01}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for signal, want := range map[string]string{
		`{"items":[{"price":19.99}]}`:                 "",
		`{"items":[{"price":"free","pric\u0065":1}]}`: "has an object with two members of one name",
		`{"items":[],"a":"\":{["}`:                    "",
		`{}`:                                          "breaks the schema (required: missing property 'items')",
		`{"items":[{"price":1},{"price":"free"}]}`:    "breaks the schema at /items/1/price (type: got string, want number)",
		`{"items":[{"price":-1}]}`:                    "breaks the schema at /items/0/price (minimum)",
		`{"items":[],"card":"secret"}`:                "breaks the schema at /card (pattern: ^[0-9]+$)",
		`{"items":[],"user":7}`:                       "breaks the schema at /user (anyOf)",
		`{"items":[],"a/b":7}`:                        "breaks the schema at /a~1b (nothing is allowed here)",
		`{"items":[{"price":1e999999}]}`:              "has a number that is too large to check",
	} {
		got := ""
		if err := s.Check([]byte(signal)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", signal, got, want)
		}
	}
}

func TestLongNameIsCut(t *testing.T) {
	s, err := load(t, "a.json", `{"$schema": "http://json-schema.org/draft-04/schema#", "additionalProperties": false}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Check([]byte(`{"` + strings.Repeat("x", 10*maxMessage) + `":1}`)); err == nil || len(err.Error()) != maxMessage {
		t.Errorf("got %.500v", err)
	}
}

func TestBadSchemaNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"$ref": "http://127.0.0.1:1/item.json"}`: "gw fetches no schema",
		`{"$schema": "http://127.0.0.1:1/meta"}`:   "gw fetches no schema",
		`{"$ref": "missing.json"}`:                 "missing.json",
		`{"type": "numbr"}`:                        "'/type'",
		`{"type": "number",}`:                      "line 1: invalid character",
		"{\n\n a}":                                 "line 3: invalid character",
		"":                                         "line 1: unexpected end",
	} {
		if _, err := load(t, "a.json", text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", text, err, want)
		}
	}
}

func TestWorkOfOneSignalIsBounded(t *testing.T) {
	for _, draft := range []string{"https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"} {
		s, err := load(t, "tree.json", `{"$schema": "`+draft+`", "oneOf": [
			{"required": ["and"], "properties": {"of": {"$ref": "#"}}}, {"required": ["or"], "properties": {"of": {"$ref": "#"}}}]}`)
		if err != nil {
			t.Fatal(err)
		}
		tree := func(levels int) string {
			return strings.Repeat(`{"or":1,"of":`, levels-1) + `{"or":1}` + strings.Repeat("}", levels-1)
		}
		for _, tc := range []struct {
			signal string
			want   error
		}{
			{tree(maxDepth), errTooLong}, {tree(8), nil}, {tree(8), nil}, {tree(maxDepth + 1), errTooLarge},
			{`{"or":[` + strings.Repeat("1,", maxValues-2) + `1]}`, nil}, {`{"or":[` + strings.Repeat("1,", maxValues) + `1]}`, errTooLarge},
		} {
			if err := s.Check([]byte(tc.signal)); !errors.Is(err, tc.want) {
				t.Errorf("%.60s: got %v, want %v", tc.signal, err, tc.want)
			}
		}
	}
}

func FuzzMeasure(f *testing.F) {
	f.Add(`{"a":[1,{"b":"\":,"}],"c":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		measure([]byte(text))
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			return
		}
		unique, _ := json.Marshal(value)
		if got, want := measure(unique).members, countMembers(value); got != want {
			t.Errorf("%s: got %d members, want %d", unique, got, want)
		}
	})
}
