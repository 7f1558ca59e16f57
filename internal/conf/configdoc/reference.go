package configdoc

import (
	"fmt"
	"reflect"
	"strings"
)

const preamble = `<!-- Generated from package config by go generate ./internal/conf/configdoc. -->

# Config reference

Every key, with its type, default and upper limit. [Configuration](configuration.md#values) says how each type is written, and [Limits](limits.md#limits-with-a-key) what happens past a limit.
`

// A block of at most this many keys has no table of its own. Its keys follow it in its parent's.
const smallBlock = 3

// Reference returns the reference page: a table for each kind of block.
func Reference(root Key) string {
	var out strings.Builder
	out.WriteString(preamble)
	headings := map[reflect.Type]string{}
	var blocks []*Key
	root.walk(func(k *Key) {
		if len(k.keys) > smallBlock && headings[k.block] == "" {
			headings[k.block], blocks = heading(k), append(blocks, k)
		}
	})
	for _, block := range blocks {
		fmt.Fprintf(&out, "\n## %s\n\n| Key | Type | Default | At most | Meaning |\n|---|---|---|---|---|\n", heading(block))
		writeRows(&out, block.keys, block.place()+".", headings)
	}
	return out.String()
}

// writeRows writes the rows of keys, and of their small blocks. Each is named by its path after prefix.
func writeRows(out *strings.Builder, keys []Key, prefix string, headings map[reflect.Type]string) {
	for _, k := range keys {
		kind := typeName(k.typ, k.tag)
		table, hasTable := headings[k.block]
		if hasTable {
			kind = "[" + kind + "](#" + anchor.Replace(strings.ToLower(table)) + ")"
		} else if choices := k.tag.Get("enum"); choices != "" {
			kind = code(strings.ReplaceAll(choices, ",", "`, `"))
		}
		fallback := k.tag.Get("default")
		if fallback != "" && k.typ.Kind() == reflect.Slice {
			fallback = "[" + strings.ReplaceAll(fallback, ",", ", ") + "]"
		}
		name := strings.TrimPrefix(k.path, prefix)
		fmt.Fprintf(out, "| `%s` | %s | %s | %s | %s |\n", name, kind, code(fallback), code(k.tag.Get("max")), meaning(k))
		if !hasTable {
			writeRows(out, k.keys, prefix, headings)
		}
	}
}

// meaning is the key's comment without its subject, which the row already names.
func meaning(k Key) string {
	text := strings.TrimPrefix(k.doc, code(k.name)+" ")
	text = strings.TrimPrefix(text, "is ")
	text = strings.TrimPrefix(text, "are ")
	return markdown.Replace(strings.ToUpper(text[:1]) + text[1:])
}

var (
	anchor   = strings.NewReplacer("`", "", ".", "", "[]", "", " ", "-")
	markdown = strings.NewReplacer("*", `\*`, "|", `\|`, " _", ` \_`)
)

func heading(k *Key) string {
	if k.path == "" {
		return "Top level"
	}
	return code(k.place())
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
