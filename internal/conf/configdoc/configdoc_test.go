package configdoc

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated files")

func read(t *testing.T) Key {
	t.Helper()
	root, err := Read("../../../config")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	root := read(t)
	page, err := os.ReadFile("../../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	limits, err := Limits(root, string(page))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"../../../docs/limits.md":      limits,
		"../../../docs/reference.md":   Reference(root),
		"../configfile/gw.schema.json": Schema(root),
	} {
		if *update {
			write(t, path, want)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is stale; run go generate ./internal/conf/configdoc", path)
		}
	}
}

// -update adds keys, but never takes one away: that breaks users' files, and is done by hand.
func TestKeysStay(t *testing.T) {
	const path = "testdata/keys.golden"
	now := List(read(t))
	pinned, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(pinned)) {
		if !strings.Contains("\n"+now, "\n"+line) {
			t.Errorf("a key was removed or changed: %s", line)
		}
	}
	switch {
	case t.Failed():
	case *update:
		write(t, path, now)
	case now != string(pinned):
		t.Errorf("%s lacks a new key; run go generate ./internal/conf/configdoc", path)
	}
}

func TestEveryKeyIsDescribed(t *testing.T) {
	root := read(t)
	root.walk(func(k *Key) {
		if k.path != "" && (typeName(k.typ, k.tag) == "" || !strings.HasPrefix(k.doc, code(k.name)+" ")) {
			t.Errorf("%s needs a known type and a comment that starts with its name, has %s and %q", k.path, k.typ, k.doc)
		}
	})
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
