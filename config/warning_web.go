package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// servedSecrets names a private file that a files route covers. It gets 404, but an editor's backup beside it would not.
func (w *warner) servedSecrets(c *Config) {
	var keys map[string]string
	var paths []string
	for i := range c.Routes {
		r := &c.Routes[i]
		if r.Files == nil {
			continue
		}
		if keys == nil {
			keys = c.PrivateFiles()
			paths = slices.Sorted(maps.Keys(keys))
		}
		served := r.Files.Dir
		if !r.StripPrefix && r.RewritePath == "" {
			served = filepath.Join(served, cmp.Or(r.ReplacePrefix, r.Path))
		}
		for _, path := range paths {
			name, err := filepath.Rel(served, path)
			isHidden := name != "." && strings.Contains(strings.ReplaceAll("/"+name, "/.well-known/", "/"), "/.") // or outside
			if err == nil && !isHidden && (!r.Exact || name == ".") {
				w.warn(item("routes", i)+".files.dir", fmt.Sprintf("holds %s (%s), which gw does not serve; give the site a folder of its own", path, keys[path]))
				break
			}
		}
	}
}

// hiddenSignIn finds a route to a sign-in service that a guarded route's host outranks.
// The service's callback then meets the guard, which starts the sign-in again.
func (w *warner) hiddenSignIn(c *Config) {
	type poolOnHost struct{ pool, host string } // "" is any host
	reached := map[poolOnHost]*Route{}
	for i := range c.Routes {
		r := &c.Routes[i]
		hosts := r.AllHosts()
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			reached[poolOnHost{r.Pool, strings.ToLower(host)}] = r
		}
	}
	for i := range c.Routes {
		r := &c.Routes[i]
		if r.ForwardAuth == nil {
			continue
		}
		open := reached[poolOnHost{r.ForwardAuth.Pool, ""}]
		if open == nil || r.Exact || r.PathRegex != "" || !strings.HasPrefix(open.Path+"/", strings.TrimSuffix(r.Path, "/")+"/") {
			continue
		}
		for _, host := range r.AllHosts() {
			if reached[poolOnHost{r.ForwardAuth.Pool, strings.ToLower(host)}] == nil {
				w.warn(item("routes", i)+".forward_auth", fmt.Sprintf(
					"on %s this route also takes %s, since a host outranks a path, so sign-in loops; give the route to pool %q that host too", host, open.Path, open.Pool))
				break
			}
		}
	}
}
