package config

import (
	"reflect"
	"strings"
)

// PrivateFiles returns the paths of the files that the gateway uses itself, beside StateDir, each with
// a key that names it. A files route serves none of them. Error pages are for clients, and so not among them.
func (c *Config) PrivateFiles() map[string]string {
	keys := map[string]string{}
	for _, path := range c.Sources {
		keys[path] = "the config"
	}
	addPrivateFiles(keys, "", reflect.ValueOf(c), false)
	delete(keys, "")
	return keys
}

// addPrivateFiles goes by the tag `file`, so that a new key is private unless it is named here.
func addPrivateFiles(keys map[string]string, key string, v reflect.Value, isFile bool) {
	switch v.Kind() {
	case reflect.String:
		if isFile {
			keys[v.String()] = key
		}
	case reflect.Pointer:
		addPrivateFiles(keys, key, v.Elem(), isFile)
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			addPrivateFiles(keys, key, element, isFile)
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			inner := strings.TrimPrefix(key+"."+f.key, ".")
			if inner != "routes.files.dir" && inner != "routes.error_pages" && inner != "state_dir" {
				addPrivateFiles(keys, inner, v.Field(f.index), v.Type().Field(f.index).Tag.Get("file") == "true")
			}
		}
	}
}
