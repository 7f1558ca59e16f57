package configfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/configfile"
)

func TestLoadKeys(t *testing.T) {
	type keys struct {
		Log   config.Log    `key:"log"`
		Store *config.Store `key:"store"`
	}
	t.Setenv("STORE_URL", "redis://secret.test")
	refuseStore := func(k *keys) error {
		if k.Store == nil {
			return nil
		}
		return config.Errors{{Key: "store.url", Cause: "cannot be " + k.Store.URL}}
	}
	for text, want := range map[string]string{
		"":                                     "{Level: Access:false",
		"log: {access: true}":                  "{Level: Access:true",
		"lg: {}":                               `keys.yaml:1: lg: unknown key; did you mean "log"?`,
		"5":                                    "expected a block of keys such as {log: ...}",
		"log: {}\nstore:\n  url: ${STORE_URL}": "keys.yaml:3: store.url: cannot be ${STORE_URL}",
	} {
		path := filepath.Join(t.TempDir(), "keys.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		k, err := configfile.LoadKeys(path, refuseStore)
		if got := fmt.Sprintf("%+v %v", k, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
