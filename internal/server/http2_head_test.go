package server

import (
	"strings"
	"testing"

	"github.com/gw/gw/internal/proto/wire"
)

func TestHTTP2HeadsReachTheHandlerAsTheyCame(t *testing.T) {
	s := http2Server(t, describe)
	for name, tc := range map[string]struct{ head, want string }{
		"order and repeats": {http2Post + "|z: 1|a:  2 |z: 3", "POST a/ 0|z: 1|a: 2|z: 3|"},
		"cookies":           {http2Post + "|cookie: a=1|x: y|cookie: b=2", "POST a/ 0|cookie: a=1; b=2|x: y|"},
		"a lone percent":    {http2Post + "sale/100%?%zz", "POST a/sale/100%?%zz 0|"},
		"bytes of no ASCII": {http2Post + "\xe9{}", "POST a/\xe9{} 0|"},
		"Host alone":        {":method: GET|:scheme: https|:path: /|host: b", "GET b/ 0|"},
		"Host and more":     {http2Post + "|host: b|te: trailers|content-length: 0|content-length: 0", "POST a/ 0|content-length: 0|"},
		"the whole server":  {":method: OPTIONS|:scheme: http|:authority: a|:path: *", "OPTIONS a* 0|"},
		"1,000 short lines": {http2Post + strings.Repeat("|x: 1", 1000), "POST a/ 0" + strings.Repeat("|x: 1", 1000) + "|"},
	} {
		t.Run(name, func(t *testing.T) {
			c := dialHTTP2(t, s)
			for _, id := range []uint32{1, 3} { // the second comes from the table
				c.head(id, tc.head, true)
				c.wantResponse(id, 200, tc.want)
			}
		})
	}
}

func TestHTTP2FaultsAreTheHandlersToResponse(t *testing.T) {
	s := http2Server(t, describe)
	for name, tc := range map[string]struct {
		head string
		want error
	}{
		"large head":     {http2Post + "|x: " + strings.Repeat("x", 33<<10), wire.ErrHeadSize},
		"larger head":    {http2Post + "|x: " + strings.Repeat("x", 100<<10), wire.ErrHeadSize},
		"unpacks large":  {http2Post + strings.Repeat("|x: "+strings.Repeat("x", 3000), 30), wire.ErrHeadSize},
		"too many lines": {http2Post + strings.Repeat("|x: 1", 1025), wire.ErrHeadLines},
		"long target":    {http2Post + strings.Repeat("x", 33<<10), wire.ErrTargetSize},
		"space":          {http2Post + "a b", wire.ErrTarget},
		"scheme":         {strings.Replace(http2Post, "http", "ftp", 1), wire.ErrTarget},
		"two hosts":      {http2Post + "|host: a|host: b", wire.ErrHost},
		"CONNECT":        {":method: CONNECT|:authority: a:443", wire.ErrConnect},
	} {
		t.Run(name, func(t *testing.T) {
			c := dialHTTP2(t, s)
			c.head(1, tc.head, true)
			c.wantResponse(1, 400, tc.want.Error())
			c.head(3, http2Post, true)
			c.wantResponse(3, 200, "POST a/ 0|")
		})
	}
}

func TestMalformedHTTP2HeadCostsOnlyItsStream(t *testing.T) {
	s := http2Server(t, describe)
	for _, head := range []string{
		http2Post + "|X: 1", http2Post + "|x: a\r\nb", http2Post + "|connection: close", http2Post + "|te: gzip",
		http2Post + "|:path: /", http2Post + "|x: 1|:late: 1", http2Post + "|:protocol: websocket", ":method: GET|:scheme: http",
		":authority: |" + http2Post, http2Post + "|content-length: 1", http2Post + "|content-length: -0",
	} {
		c := dialHTTP2(t, s)
		c.head(1, head, true)
		c.want("1 reset PROTOCOL_ERROR")
		c.head(3, http2Post, true)
		c.wantResponse(3, 200, "POST a/ 0|")
	}
}
