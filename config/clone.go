package config

import "reflect"

// Clone returns a copy that shares no memory with c.
func (c *Config) Clone() *Config {
	clone := *c
	unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

// unshare replaces every pointer, slice and map below v with a copy.
func unshare(v reflect.Value) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Slice:
		items := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(items, v)
		for i := range items.Len() {
			unshare(items.Index(i))
		}
		v.Set(items)
	case reflect.Map:
		entries := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(key, copyOf(value))
		}
		v.Set(entries)
	}
}

func copyOf(v reflect.Value) reflect.Value {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	unshare(clone)
	return clone
}
