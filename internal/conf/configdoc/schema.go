package configdoc

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/gw/gw/config"
)

// schema is the part of JSON Schema, draft 7, that a config needs.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     json.Number        `json:"minimum,omitempty"`
	Maximum     json.Number        `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	Additional  json.RawMessage    `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

func ref(name string) *schema          { return &schema{Ref: "#/definitions/" + name} }
func ofType(names ...string) *schema   { return &schema{Type: names} }
func anyOf(choices ...*schema) *schema { return &schema{AnyOf: choices} }
func matching(pattern string) *schema  { return &schema{Type: []string{"string"}, Pattern: pattern} }

func marshal[T *schema | string](v T) json.RawMessage {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		panic(err) // only a bad default tag can cause it
	}
	return data
}

// Schema returns the JSON Schema. It knows shapes and ranges; what keys mean
// for each other is left to gw check.
func Schema(root Key) string {
	s := blockSchema(&root)
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", "gw config"
	s.Patterns = map[string]*schema{`^(x-|\$schema$)`: {}}
	s.Definitions = map[string]*schema{
		"variable": matching(`\$\{`),
		"duration": anyOf(matching(`^(0|([0-9.]+ *[A-Za-zµ]+ *)+)$`), &schema{Type: []string{"integer"}, Minimum: "0", Maximum: "0"}, ref("variable")),
		"size":     anyOf(matching(`^[0-9.]+ *([KkMmGgTt]([Ii]?[Bb]|[Ii])|[Bb]|bytes)?$`), &schema{Type: []string{"integer"}, Minimum: "0"}, ref("variable")),
	}
	root.walk(func(k *Key) {
		if k.block != nil && k.path != "" {
			s.Definitions[k.block.Name()] = blockSchema(k)
		}
	})
	return string(marshal(s)) + "\n"
}

func blockSchema(block *Key) *schema {
	s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Additional: json.RawMessage("false")}
	for _, k := range block.keys {
		value := valueSchema(k.typ, k.tag)
		if value.Ref != "" {
			value = anyOf(value) // draft 7 ignores what stands beside $ref
		}
		value.Description, value.Default = k.doc, defaultOf(k)
		s.Properties[k.name] = value
	}
	switch block.block {
	case reflect.TypeFor[config.Endpoint]():
		return anyOf(ofType("string"), s)
	case reflect.TypeFor[config.Retry]():
		untilCall, attempts := &schema{Enum: []string{"until_call"}}, s.Properties["attempts"]
		attempts.AnyOf = append(attempts.AnyOf, untilCall)
		return anyOf(untilCall, ref("variable"), s)
	}
	return s
}

func valueSchema(t reflect.Type, tag reflect.StructTag) *schema {
	switch name := typeName(t, tag); {
	case tag.Get("enum") != "":
		return anyOf(&schema{Enum: strings.Split(tag.Get("enum"), ",")}, ref("variable"))
	case t.Kind() == reflect.Slice:
		item := valueSchema(t.Elem(), "")
		if t.Elem().Kind() == reflect.Int {
			item = anyOf(item, &schema{Type: []string{"string"}, Pattern: "^[1-5][xX][xX]$"}) // a class of statuses
		}
		list := &schema{Type: []string{"array", "null"}, Items: item}
		return anyOf(list, ofType("string", "integer")) // one item needs no brackets
	case t.Kind() == reflect.Map:
		return &schema{Type: []string{"object", "null"}, Additional: marshal(valueSchema(t.Elem(), ""))}
	case name == "block":
		return ref(t.Name())
	case name == "duration", name == "size":
		return ref(name)
	case name == "integer", name == "number":
		return anyOf(&schema{Type: []string{name}, Minimum: "0", Maximum: json.Number(tag.Get("max"))}, ref("variable"))
	case name == "boolean":
		return anyOf(ofType(name), ref("variable"))
	}
	return ofType("string", "number", "boolean")
}

func defaultOf(k Key) json.RawMessage {
	switch text, name := k.tag.Get("default"), typeName(k.typ, k.tag); {
	case text == "":
		return nil
	case k.typ.Kind() == reflect.Slice:
		return json.RawMessage("[" + text + "]")
	case name == "integer", name == "number", name == "boolean":
		return json.RawMessage(text)
	default:
		return marshal(text)
	}
}
