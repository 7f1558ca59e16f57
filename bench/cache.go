package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
)

const (
	cachedBytes = 4 * kib
	// maxFetches leaves room for a first request on each connection, and for the suite's own.
	maxFetches = 200
)

// cacheHits has the proxy keep one response for an hour, and give it from its cache.
var cacheHits = setup{
	load: load{calls: []call{{path: fmt.Sprint("/bytes/", cachedBytes)}}},
	edit: func(c *gwConfig) { c.route["cache"] = object{"ttl": "1h"} },
	prepare: func(p *proxy) (err error) {
		p.cacheDir, err = os.MkdirTemp(p.rig.dir, "cache")
		return err
	},
	verify: verifyHits,
}

// verifyHits fails unless the response is the upstream's, and they have been asked for it only while the cache was empty.
func verifyHits(p *proxy, _ figures) error {
	path := p.calls[0].path
	got, err := get(p.url() + path)
	if err != nil {
		return err
	}
	want, err := get("http://" + p.upstreams[0].address + path)
	if err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return errors.New("the response is not the upstream's")
	}
	var fetches int64
	for _, u := range p.upstreams {
		fetches += u.responses.Load()
	}
	if fetches > maxFetches {
		return fmt.Errorf("the upstreams have responded %d times, so the requests were no hits", fetches)
	}
	return nil
}
