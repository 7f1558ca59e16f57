package main

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	documentPath = "/document"
	filePath     = "/static/orders.json"
	issuer       = "https://login.example"
)

// document is what an upstream gives at documentPath.
var document = orders(32 * kib)

// orders is size bytes of JSON lines, which compress about as an API's responses do.
func orders(size int) (text []byte) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	states := []string{"placed", "paid", "shipped", "returned"}
	for len(text) < size {
		text = fmt.Appendf(text, `{"id":"%08x","state":%q,"customer":%d,"amount":%.2f,"currency":"EUR","created":"2026-01-%02dT%02d:00:00Z"}`+"\n",
			random.Uint32(), states[random.IntN(len(states))], random.IntN(100000), 500*random.Float64(), 1+random.IntN(28), random.IntN(24))
	}
	return text[:size]
}

// sendToken has every request carry the same RS256 token, and returns the file of its key.
func sendToken(p *proxy) (keyFile string, err error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	private := jose.JSONWebKey{Key: key, KeyID: "1", Algorithm: string(jose.RS256)}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: private}, nil)
	if err != nil {
		return "", err
	}
	claims := jwt.Claims{Issuer: issuer, Audience: jwt.Audience{"shop"}, Subject: "42", Expiry: jwt.NewNumericDate(time.Now().Add(24 * time.Hour))}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		return "", err
	}
	p.headers = []string{"Authorization: Bearer " + token}
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{private.Public()}})
	if err != nil {
		return "", err
	}
	return p.rig.write("*.json", string(keys))
}

func passToken(s *setup) {
	s.prepare = func(p *proxy) error {
		_, err := sendToken(p)
		return err
	}
}

func checkToken(s *setup) {
	s.prepare = func(p *proxy) error {
		keyFile, err := sendToken(p)
		p.edit = func(c *gwConfig) { c.route["jwt"] = object{"jwks_file": keyFile, "issuer": issuer, "audience": "shop"} }
		return err
	}
	s.verify = func(p *proxy, _ figures) error {
		c, err := dial(p.address, time.Minute)
		if err != nil {
			return err
		}
		defer c.Close()
		return c.roundTrip(smallRequest, http.StatusUnauthorized)
	}
}

// servingFile has the proxy serve one file of this size.
func servingFile(size int) setup {
	s := setup{sendfile: size > 64*kib, load: load{calls: []call{{path: filePath}}}}
	s.prepare = func(p *proxy) (err error) {
		p.site, err = os.MkdirTemp(p.rig.dir, "site")
		if err != nil {
			return err
		}
		p.edit = func(c *gwConfig) {
			c.routes = []object{{"name": "files", "path": "/static", "files": object{"dir": p.site}}}
		}
		file := filepath.Join(p.site, filePath)
		if err := os.Mkdir(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		// A server may take more care over a file that has only just changed.
		deployed := time.Now().Add(-time.Hour)
		return errors.Join(os.WriteFile(file, orders(size), 0o644), os.Chtimes(file, deployed, deployed))
	}
	s.verify = func(p *proxy, _ figures) error {
		got, err := get(p.url() + filePath)
		if err == nil && !bytes.Equal(got, orders(size)) {
			err = errors.New("the response is not the file")
		}
		return err
	}
	return s
}

var compressing = setup{
	gzip: true, load: load{calls: []call{{path: documentPath}}, headers: []string{"Accept-Encoding: gzip"}},
	edit: func(c *gwConfig) { c.route["compress"] = object{} }, verify: verifyGzip,
}

// verifyGzip also notes the response's size, which is what the CPU time buys.
func verifyGzip(p *proxy, f figures) error {
	req, err := http.NewRequestWithContext(p.rig.ctx, "GET", p.url()+documentPath, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept-Encoding", "gzip")
	res, err := single.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	packed, err := io.ReadAll(res.Body)
	if err != nil {
		return err
	}
	f[responseSize] = float64(len(packed))
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return fmt.Errorf("the response is not compressed: %w", err)
	}
	got, err := io.ReadAll(reader)
	if err == nil && !bytes.Equal(got, document) {
		err = errors.New("the response does not unpack to the document")
	}
	return err
}

// plainMemory runs a config of one route to one pool.
func plainMemory(t *trial) error {
	p, err := t.startGW(setup{edit: func(c *gwConfig) { c.signal = nil }})
	if err != nil {
		return err
	}
	t.found("RSS at the start", t.megabytes("VmRSS"), "MB")
	seen, err := p.drive(load{}, t.duration)
	t.found("Peak RSS under 64 connections", t.megabytes("VmHWM"), "MB")
	if err == nil && (seen.errors() > 0 || seen.Succeeded == 0) {
		err = fmt.Errorf("wrk saw %.0f successes and %.0f errors", seen.Succeeded, seen.errors())
	}
	return err
}
