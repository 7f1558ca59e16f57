// Package configdoc writes the reference page, the JSON Schema and the tables of limits
// from the tags and comments of package config. Its test fails when one is stale.
package configdoc

//go:generate go test -update

import (
	"go/ast"
	"go/parser"
	"go/token"
	"net/netip"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/gw/gw/config"
)

// Key is one config key, or the whole file.
type Key struct {
	name string
	path string // such as pools.NAME.transport.call
	doc  string
	typ  reflect.Type // without a pointer
	tag  reflect.StructTag
	// block is the struct that the key holds, alone or in a list or map; keys are that struct's.
	block reflect.Type
	keys  []Key
}

// Read describes a config file, with the comments of the Go files in dir.
func Read(dir string) (Key, error) {
	comments, err := readComments(dir)
	root := Key{typ: reflect.TypeFor[config.Config]()}
	root.addKeys(comments)
	return root, err
}

// readComments returns the comment of each field, by Type.Field.
func readComments(dir string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for n := range ast.Preorder(file) {
			if spec, ok := n.(*ast.TypeSpec); ok {
				if block, ok := spec.Type.(*ast.StructType); ok {
					for _, f := range block.Fields.List {
						for _, name := range f.Names {
							comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(f.Doc.Text()), " ")
						}
					}
				}
			}
		}
	}
	return comments, nil
}

func (k *Key) addKeys(comments map[string]string) {
	t := k.typ
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[netip.Prefix]() {
		return
	}
	k.block = t
	for f := range t.Fields() {
		if f.Tag.Get("key") == "" {
			continue // for Go programs only
		}
		inner := Key{name: f.Tag.Get("key"), doc: inKeys(comments[t.Name()+"."+f.Name], t), typ: f.Type, tag: f.Tag}
		inner.path = strings.TrimPrefix(k.place()+"."+inner.name, ".")
		if f.Type.Kind() == reflect.Pointer {
			inner.typ = f.Type.Elem()
		}
		inner.addKeys(comments)
		k.keys = append(k.keys, inner)
	}
}

// place is the path of the key's block.
func (k *Key) place() string {
	switch k.typ.Kind() {
	case reflect.Slice:
		return k.path + "[]"
	case reflect.Map:
		return k.path + ".NAME"
	}
	return k.path
}

var goName = regexp.MustCompile(`(as |Flink )?\b[A-Z][\w-]*`)

// inKeys respells the fields of t that a comment names as their keys. A name
// after "as" or "Flink" is not a field's: "sent as Host", "Flink StateFun".
func inKeys(comment string, t reflect.Type) string {
	return goName.ReplaceAllStringFunc(comment, func(name string) string {
		if f, ok := t.FieldByName(name); ok {
			return "`" + f.Tag.Get("key") + "`"
		}
		return name
	})
}

// walk visits k and every key below it, in the order of the structs.
func (k *Key) walk(visit func(*Key)) {
	visit(k)
	for i := range k.keys {
		k.keys[i].walk(visit)
	}
}

func typeName(t reflect.Type, tag reflect.StructTag) string {
	switch {
	case tag.Get("file") != "":
		return "file"
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case t == reflect.TypeFor[config.Size]():
		return "size"
	case t == reflect.TypeFor[netip.Prefix]():
		return "network"
	case t.Kind() == reflect.Slice:
		return "list of " + typeName(t.Elem(), "") + "s"
	case t.Kind() == reflect.Map:
		if entry, isList := strings.CutPrefix(typeName(t.Elem(), ""), "list of "); isList {
			return "named lists of " + entry
		}
		return "named " + typeName(t.Elem(), "") + "s"
	}
	return map[reflect.Kind]string{
		reflect.Struct: "block", reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number",
	}[t.Kind()]
}

// List returns each key with its type and its choices, one on a line.
func List(root Key) string {
	var out strings.Builder
	root.walk(func(k *Key) {
		if k.path != "" {
			out.WriteString(strings.TrimSpace(k.path+": "+typeName(k.typ, k.tag)+" "+k.tag.Get("enum")) + "\n")
		}
	})
	return out.String()
}
