// Package compress chooses a content coding, compresses responses, and keeps
// conditional requests true across the change of entity tag that this needs.
package compress

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
)

// encoderBytes is what an encoder and its output count as.
const encoderBytes = 2 << 20

var defaultCompressedTypes = []string{
	"text/*", "application/json", "application/x-ndjson", "application/javascript", "application/xml", "application/wasm",
	"*+json", "*+xml", "font/ttf", "font/otf", "image/x-icon", "image/vnd.microsoft.icon",
}

// PlainOnlyFields are true of a body's very bytes only.
var PlainOnlyFields = [][]byte{
	[]byte("Content-Length"), []byte("Accept-Ranges"), []byte("Content-MD5"), []byte("Content-Digest"), []byte("Repr-Digest"), []byte("Digest"),
}

// Policy says which of a route's responses are compressed.
type Policy struct {
	types    []string
	minBytes int64
	tooLarge error
}

// New returns nil if cfg is.
// A body that outgrows its room ends in tooLarge.
func New(cfg *config.Compress, tooLarge error) *Policy {
	if cfg == nil {
		return nil
	}
	c := &Policy{types: cfg.Types, minBytes: int64(cfg.MinBytes), tooLarge: tooLarge}
	if len(c.types) == 0 {
		c.types = defaultCompressedTypes
	}
	return c
}

func (c *Policy) takesType(label []byte) bool {
	label, _, _ = bytes.Cut(label, []byte(";"))
	label = wire.Trim(label)
	// An event stream would hold its encoder for hours, so only its own name lists it.
	events := wire.EqualFold(label, "text/event-stream")
	return slices.ContainsFunc(c.types, func(pattern string) bool {
		if family, ok := strings.CutSuffix(pattern, "*"); ok {
			return !events && wire.HasPrefixFold(label, family)
		}
		if suffix, ok := strings.CutPrefix(pattern, "*"); ok {
			return wire.EqualFold(label[max(len(label)-len(suffix), 0):], suffix)
		}
		return wire.EqualFold(label, pattern)
	})
}

// Start edits the head of a response that is to be compressed, and returns its new body,
// which the caller must close. It returns nil if the body stays as it is, also for want of memory.
// req is as the client sent it, and room bounds the plain bytes. New values are appended to text.
func (c *Policy) Start(req *wire.Request, resp *wire.Response, room int64, text *[]byte, memory *budget.Account) *Body {
	if resp.Status == http.StatusNotModified {
		resp.Fields = withVaryEncoding(nameClientsTag(req.Fields, resp.Fields, text))
		return nil
	}
	label, _ := resp.Fields.Get(wire.ContentType)
	_, fixed := resp.Fields.Weight("cache-control", "no-transform")
	if fixed || resp.Fields.Has(wire.ContentEncoding) || !c.takesType(label) {
		return nil
	}
	resp.Fields = withVaryEncoding(resp.Fields)
	length := statedLength(req, resp)
	if resp.Status == http.StatusPartialContent || length != wire.Unknown && length < max(c.minBytes, 1) {
		return nil
	}
	e := encodingFor(req.Fields)
	if e == nil {
		return nil
	}
	if req.IsHead() {
		e.mark(resp, text)
		return nil
	}
	if !memory.TakeSpare(budget.Responses, encoderBytes) {
		return nil
	}
	e.mark(resp, text)
	resp.Length = wire.Unknown
	body, _ := e.idle.Get().(*Body)
	if body == nil {
		body = &Body{encoding: e, encoder: e.newEncoder()}
	}
	body.policy, body.source, body.room, body.ended = c, resp.Body, room, false
	body.memory = memory
	body.encoder.Reset(body)
	return body
}

// statedLength is that of the body, or for HEAD of the one that GET would have.
func statedLength(req *wire.Request, resp *wire.Response) int64 {
	if !req.IsHead() || wire.Bodiless(resp.Status) {
		return resp.Length
	}
	text, _ := resp.Fields.Get(wire.ContentLength)
	if length, ok := wire.ParseLength(text); ok {
		return length
	}
	return wire.Unknown
}

// mark makes a head that of a body in this encoding.
func (e *Encoding) mark(resp *wire.Response, text *[]byte) {
	for _, name := range PlainOnlyFields {
		resp.Fields = resp.Fields.WithoutName(name)
	}
	if tag := strongTag(resp.Fields); tag != nil {
		tag.Value = e.markTag(tag.Value, text)
	}
	resp.Fields = append(resp.Fields, e.Field)
}
