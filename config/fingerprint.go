package config

import (
	"encoding/binary"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

// appendFingerprint appends bytes that two values of one type have in common only if they
// are equal in all that they lead to. It is no hash, and so has no collisions. A zero field takes no room.
// Of a function, only its presence counts.
func appendFingerprint(dst []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsZero() {
				dst = appendFingerprint(appendCount(dst, i+1), field)
			}
		}
		return appendCount(dst, 0)
	case reflect.Pointer:
		if v.IsNil() {
			return append(dst, 0)
		}
		return appendFingerprint(append(dst, 1), v.Elem())
	case reflect.Slice, reflect.Array:
		dst = appendLength(dst, v)
		for i := range v.Len() {
			dst = appendFingerprint(dst, v.Index(i))
		}
		return dst
	case reflect.Map:
		return appendEntries(appendLength(dst, v), v)
	case reflect.String:
		return appendText(dst, v.String())
	case reflect.Bool, reflect.Func:
		if v.IsZero() {
			return append(dst, 0)
		}
		return append(dst, 1)
	case reflect.Float32, reflect.Float64:
		return binary.AppendUvarint(dst, math.Float64bits(v.Float()))
	}
	if v.CanUint() {
		return binary.AppendUvarint(dst, v.Uint())
	}
	return binary.AppendVarint(dst, v.Int()) // any other kind is a fault in this package
}

// appendEntries appends those of a map in the order of their names.
func appendEntries(dst []byte, v reflect.Value) []byte {
	if texts, ok := reflect.TypeAssert[map[string]string](v); ok { // the usual kind, with no allocation
		names := slices.AppendSeq(make([]string, 0, 8), maps.Keys(texts))
		slices.Sort(names)
		for _, name := range names {
			dst = appendText(appendText(dst, name), texts[name])
		}
		return dst
	}
	names := v.MapKeys()
	slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, name := range names {
		dst = appendFingerprint(appendFingerprint(dst, name), v.MapIndex(name))
	}
	return dst
}

// appendLength tells nil from empty, which is a setting of its own.
func appendLength(dst []byte, v reflect.Value) []byte {
	if v.Kind() != reflect.Array && v.IsNil() {
		return appendCount(dst, 0)
	}
	return appendCount(dst, v.Len()+1)
}

func appendText(dst []byte, text string) []byte { return append(appendCount(dst, len(text)), text...) }

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }
