package config

import "regexp"

// keepsPath matches the template of a URL that has the request's own path.
var keepsPath = regexp.MustCompile(`^(?:(https?)|\{scheme\})://(?:\{host\}(:\d+)?|\{header\.(?i:host)\}|([^{}/?#]+))\{path\}(?:\?\{query\})?$`)

// Parts returns what the redirect replaces in a request's URL, in whichever form it is
// written. The Host may be a port alone. ok is false if To changes more than scheme and host.
func (r *Redirect) Parts() (parts Redirect, ok bool) {
	if r.To == "" {
		return *r, true
	}
	found := keepsPath.FindStringSubmatch(r.To)
	if found == nil || found[1]+found[2]+found[3] == "" {
		return Redirect{}, false
	}
	return Redirect{Scheme: found[1], Host: found[2] + found[3], Status: r.Status}, true
}
