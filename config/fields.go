package config

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gw/gw/internal/units"
)

// field is what the tags of a struct field say.
type field struct {
	index    int
	key      string
	isAction bool
	forwards bool // the key needs a route that sends commands to a pool or a split
	enum     []string
	fallback reflect.Value // the default; invalid when there is none
	max      reflect.Value // the upper limit; invalid when there is none
}

var fieldsByType sync.Map // reflect.Type to []field

// fieldsOf returns the fields of t that are config keys.
func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for sf := range t.Fields() {
		f := field{index: sf.Index[0], key: sf.Tag.Get("key"), isAction: sf.Tag.Get("action") == "true", forwards: sf.Tag.Get("forwards") == "true"}
		if f.key == "" {
			continue
		}
		if text, ok := sf.Tag.Lookup("enum"); ok {
			f.enum = strings.Split(text, ",")
		}
		if text, ok := sf.Tag.Lookup("default"); ok {
			f.fallback = tagValue(sf.Type, text)
		}
		if text, ok := sf.Tag.Lookup("max"); ok {
			f.max = reflect.Indirect(tagValue(sf.Type, text))
		}
		fields = append(fields, f)
	}
	fieldsByType.Store(t, fields)
	return fields
}

// tagValue reads the text of a tag as a t. A bad tag is a fault in this package.
func tagValue(t reflect.Type, text string) reflect.Value {
	v := reflect.New(t).Elem()
	var err error
	switch p := v.Addr().Interface().(type) {
	case *string:
		*p = text
	case *bool:
		*p, err = strconv.ParseBool(text)
	case *int:
		*p, err = strconv.Atoi(text)
	case *float64:
		*p, err = strconv.ParseFloat(text, 64)
	case *time.Duration:
		*p, err = units.ParseDuration(text)
	case *Size:
		*(*int64)(p), err = units.ParseSize(text)
	case *[]int:
		for item := range strings.SplitSeq(text, ",") {
			*p = append(*p, int(tagValue(t.Elem(), item).Int()))
		}
	default:
		v.Set(tagValue(t.Elem(), text).Addr())
	}
	if err != nil {
		panic(fmt.Sprintf("config: tag %q on a %s: %v", text, t, err))
	}
	return v
}
