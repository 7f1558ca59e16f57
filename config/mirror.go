package config

// maxMirrors is the most mirrors of one route.
const maxMirrors = 16

// Mirror sends a copy of a route's commands to another pool, and throws its responses away.
type Mirror struct {
	// Pool names the pool that gets the copies.
	Pool string `key:"pool"`
	// Host is sent as Host in place of the request's.
	Host string `key:"host"`
	// Share is the part of the commands that is copied, from 0 to 1.
	Share *float64 `key:"share" default:"1" max:"1"`
}

// AllMirrors returns Mirror or Mirrors, whichever the route has.
func (r *Route) AllMirrors() []Mirror {
	if r.Mirror != nil {
		return []Mirror{*r.Mirror}
	}
	return r.Mirrors
}

func (v *validator) mirrors(key string, r *Route) {
	if len(r.AllMirrors()) == 0 {
		return
	}
	if !r.forwards() {
		unused(v, key, *r, "on a route that proxies no command to a pool or split", "mirror", "mirrors")
		return
	}
	if r.Mirror != nil {
		unused(v, key, *r, "with mirror; list them all under mirrors", "mirrors")
		v.mirror(key+".mirror", *r.Mirror)
		return
	}
	v.atMost(key+".mirrors", len(r.Mirrors), maxMirrors)
	for i, m := range r.Mirrors {
		v.mirror(item(key+".mirrors", i), m)
	}
}

func (v *validator) mirror(key string, m Mirror) {
	v.authority(key+".host", m.Host)
	if m.Pool == "" {
		v.fail(key+".pool", "is required")
		return
	}
	v.refer(key+".pool", "pool", m.Pool, v.poolNames)
}
