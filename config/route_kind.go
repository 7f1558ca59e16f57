package config

import "reflect"

// Kind returns the key that says what the route does, such as "pool", "files" or "signal". It is
// empty for a route with no action. It uses reflection, so ask once and not for each request.
func (r *Route) Kind() string {
	if r.Signal != nil || r.Sink != "" {
		return "signal"
	}
	if r.Passthrough {
		return "passthrough"
	}
	if actions := r.actions(); len(actions) > 0 {
		return actions[0]
	}
	return ""
}

// actions returns the keys that are set and have the tag `action`. A valid route has one.
func (r *Route) actions() (keys []string) {
	route := reflect.ValueOf(r).Elem()
	for _, f := range fieldsOf(route.Type()) {
		if f.isAction && !isDefault(f, route.Field(f.index)) {
			keys = append(keys, f.key)
		}
	}
	return keys
}

func actionKeyNames() (keys []string) {
	for _, f := range fieldsOf(reflect.TypeFor[Route]()) {
		if f.isAction {
			keys = append(keys, f.key)
		}
	}
	return keys
}

// forwards reports whether the route sends commands to a pool or a split.
func (r *Route) forwards() bool {
	kind := r.Kind()
	return kind == "pool" || kind == "split" || r.fallbackPool() != ""
}

func (r *Route) fallbackPool() string {
	if r.Files == nil {
		return ""
	}
	return r.Files.FallbackPool
}

// forwardingKeys refuses the keys with the tag `forwards` on any other route.
func (v *validator) forwardingKeys(key string, r *Route) {
	route := reflect.ValueOf(r).Elem()
	for _, f := range fieldsOf(route.Type()) {
		if f.forwards && !isDefault(f, route.Field(f.index)) && !r.forwards() {
			v.fail(key+"."+f.key, "goes with a route that sends commands to a pool or a split")
		}
	}
}
