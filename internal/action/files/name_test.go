package files

import (
	"path"
	"strings"
	"testing"
)

func FuzzName(f *testing.F) {
	for _, seed := range []string{"/a/b.js?v=1", "/%2e%2e/a", "/.well-known/a/", "/a%2f.env", `/a\..`, "/%00", "//a", "/%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		decoded, ok := Name([]byte(target))
		if !ok {
			return
		}
		name := string(decoded)
		if clean := path.Clean(name); !path.IsAbs(name) || name != clean && name != clean+"/" || name == "//" {
			t.Errorf("%q is not a clean path", name)
		}
		shown := strings.ReplaceAll(strings.ReplaceAll(name+"/", "/.well-known/", "/a/"), "/.well-known/", "/a/")
		if strings.Contains(shown, "/.") || strings.ContainsAny(name, "\x00\\") {
			t.Errorf("%q may name a hidden file", name)
		}
	})
}
