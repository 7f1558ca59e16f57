package config

import "reflect"

// Clone returns a copy that shares no memory with c.
func (c *Config) Clone() *Config { return copier{}.clone(c) }

// copier makes deep copies.
type copier struct {
	// texts, unless nil, has the copy of each map of strings by its address, so that routes which share one still do.
	texts map[uintptr]reflect.Value
}

func (cp copier) clone(c *Config) *Config {
	clone := *c
	cp.unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

// unshare replaces every pointer, slice and map below v with a copy.
func (cp copier) unshare(v reflect.Value) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			cp.unshare(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(cp.copyOf(v.Elem()).Addr())
	case reflect.Slice:
		items := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(items, v)
		for i := range items.Len() {
			cp.unshare(items.Index(i))
		}
		v.Set(items)
	case reflect.Map:
		v.Set(cp.copyOfMap(v))
	}
}

func (cp copier) copyOfMap(v reflect.Value) reflect.Value {
	if known, ok := cp.texts[v.Pointer()]; ok {
		return known
	}
	entries := reflect.MakeMapWithSize(v.Type(), v.Len())
	for key, value := range v.Seq2() {
		entries.SetMapIndex(key, cp.copyOf(value))
	}
	if cp.texts != nil && v.Type() == reflect.TypeFor[map[string]string]() {
		cp.texts[v.Pointer()] = entries
	}
	return entries
}

func (cp copier) copyOf(v reflect.Value) reflect.Value {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	cp.unshare(clone)
	return clone
}
