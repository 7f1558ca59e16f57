package configfile

import (
	"os"
	"path/filepath"
	"reflect"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/yamltext"
)

// LoadKeys reads a file that is made of a config's blocks into a T, a struct with key tags. It sets no
// defaults. check judges the values, and names keys as the file has them. The error is a config.Errors.
func LoadKeys[T any](path string, check func(*T) error) (*T, error) {
	text, err := yamltext.ReadFile(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	root, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	keys := new(T)
	if root == nil {
		return keys, nil
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, config.Errors{{File: path, Cause: err.Error()}}
	}
	d := newDecoder(map[string]string{path: absolute}, root, Options{LookupEnv: os.LookupEnv})
	d.value("", root, reflect.ValueOf(keys).Elem(), "")
	if len(d.faults) == 0 {
		d.place(check(keys), d.references.hider(os.LookupEnv))
	}
	if len(d.faults) > 0 {
		return nil, d.sortedFaults()
	}
	return keys, nil
}

// DecodeRoute reads the keys of one route, and neither judges them nor sets defaults.
// It reads no variable, and leaves the names of files relative. The error is a config.Errors.
func DecodeRoute(root *yamltext.Node) (*config.Route, error) {
	route := new(config.Route)
	d := newDecoder(nil, root, Options{LookupEnv: func(string) (string, bool) { return "", false }})
	d.value("", root, reflect.ValueOf(route).Elem(), "")
	if len(d.faults) > 0 {
		return nil, d.sortedFaults()
	}
	return route, nil
}
