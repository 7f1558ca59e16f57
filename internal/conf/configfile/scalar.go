package configfile

import (
	"errors"
	"net/netip"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/yamltext"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/units"
)

func (d *decoder) scalar(key string, n *yamltext.Node, v reflect.Value, tag reflect.StructTag) {
	switch n.Kind {
	case yamltext.Blank, yamltext.Null:
		d.fail(key, "has no value")
		return
	case yamltext.List, yamltext.Mapping:
		d.fail(key, "expected a single value, found %s", n.Kind)
		return
	}
	text, err := expand(n.Text, d.opts.LookupEnv)
	if err != nil {
		d.fail(key, "%v", err)
		return
	}
	if text != strings.ReplaceAll(n.Text, "$${", "${") {
		if d.skipVariables {
			return
		}
		d.references[key] = reference{n.Text, text, v.Kind() == reflect.String && tag.Get("enum") == ""}
	}
	if err := set(v, text); err != nil {
		d.fail(key, "%.80q: %v", n.Text, err)
		return
	}
	// In a Config zero asks for the default, which is not what the file says.
	switch fallback := tag.Get("default"); {
	case !v.IsZero():
	case fallback != "" && v.Kind() == reflect.String:
		d.fail(key, "must not be empty; leave it out for the default, %s", fallback)
	case fallback != "":
		d.fail(key, "must be more than 0; leave it out for the default, %s", fallback)
	case tag.Get("nonzero") == "true":
		d.fail(key, "must be more than 0; leave it out for the default")
	case tag.Get("file") == "true":
		d.fail(key, "must name a file")
	}
	if tag.Get("enum") != "" {
		v.SetString(strings.ToLower(text))
	}
	if tag.Get("file") == "true" && text != "" {
		if !filepath.IsAbs(text) {
			v.SetString(filepath.Join(filepath.Dir(d.sources[n.File]), text))
		}
		if d.opts.OnFile != nil && tag.Get("written") != "true" {
			d.opts.OnFile(v.String())
		}
	}
}

// set reads text by the type of v, whether or not the file quotes it, so that
// a variable can stand for any value.
func set(v reflect.Value, text string) (err error) {
	trimmed := strings.TrimSpace(text)
	switch p := v.Addr().Interface().(type) {
	case *bool:
		*p, err = parseBool(trimmed)
	case *int:
		*p, err = strconv.Atoi(strings.ReplaceAll(trimmed, "_", ""))
		if errors.Is(err, strconv.ErrRange) {
			return errors.New("too large")
		} else if err != nil {
			return errors.New("not a whole number")
		}
	case *float64:
		*p, err = strconv.ParseFloat(trimmed, 64)
		if err != nil {
			return errors.New("not a number, such as 0.5")
		}
	case *time.Duration:
		*p, err = units.ParseDuration(trimmed)
	case *config.Size:
		*(*int64)(p), err = units.ParseSize(trimmed)
	case *netip.Prefix:
		*p, err = netaddr.ParseNetwork(trimmed)
	default:
		v.SetString(text)
	}
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("not true or false")
}
