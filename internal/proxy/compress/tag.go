package compress

import (
	"bytes"
	"net/http"

	"github.com/gw/gw/internal/proto/wire"
)

// A strong tag stands for exact bytes (RFC 9110, section 8.8.3.3), so "v7" becomes
// "v7-gw-gzip". A weak one would never pass If-Match. The mark has gw's name,
// since Apache and Caddy end their own tags in -gzip, and need those back whole.
const tagMark = "-gw-"

var (
	entityTag   = []byte("etag")
	ifNoneMatch = []byte("if-none-match")
	byteRange   = []byte("range")
	quote       = []byte(`"`)
)

// strongTag returns the ETag field, or nil if there is none or it is weak.
func strongTag(fields wire.Fields) *wire.Field {
	for i := range fields {
		if f := &fields[i]; wire.EqualFold(f.Name, entityTag) && !bytes.HasPrefix(f.Value, []byte("W/")) {
			return f
		}
	}
	return nil
}

// markTag returns the tag of the encoded bytes. One that lacks its quotes stays as it is.
func (e *Encoding) markTag(tag []byte, text *[]byte) []byte {
	open, quoted := bytes.CutSuffix(tag, quote)
	if !quoted {
		return tag
	}
	start := len(*text)
	*text = append(append(*text, open...), e.tagEnd...)
	return (*text)[start:len(*text):len(*text)]
}

// RestoreTags gives the conditions of a request the tags that the endpoint knows.
// It edits req.Fields, and appends the new values to text.
//
// A tag keeps its mark, and so matches nothing, where a match would hand the client
// other bytes than it has: in If-Range, in If-Match beside a Range, and in a read's
// If-None-Match that names another encoding than the client would get.
func RestoreTags(req *wire.Request, text *[]byte) {
	reads := string(req.Method) == http.MethodGet || req.IsHead()
	for i := range req.Fields {
		f := &req.Fields[i]
		var only *Encoding
		switch {
		case wire.EqualFold(f.Name, ifNoneMatch) && reads:
			only = encodingFor(req.Fields)
			if only == nil {
				continue
			}
		case wire.EqualFold(f.Name, ifNoneMatch), wire.EqualFold(f.Name, "if-match"), wire.EqualFold(f.Name, "if"): // If is WebDAV's
			if _, partial := req.Fields.Named(byteRange); partial && reads {
				continue
			}
		default:
			continue
		}
		for _, e := range Encodings {
			if only == nil || e == only {
				f.Value = e.unmarkTags(f.Value, text)
			}
		}
	}
}

func (e *Encoding) unmarkTags(list []byte, text *[]byte) []byte {
	if !bytes.Contains(list, e.tagEnd) {
		return list
	}
	start := len(*text)
	for found := true; found; {
		var before []byte
		before, list, found = bytes.Cut(list, e.tagEnd)
		*text = append(*text, before...)
		if found {
			*text = append(*text, quote...)
		}
	}
	return (*text)[start:len(*text):len(*text)]
}

// nameClientsTag makes a 304 name the tag that the client holds, by which a cache
// finds the response to renew (RFC 9111, section 4.3.4).
func nameClientsTag(request, response wire.Fields, text *[]byte) wire.Fields {
	tag, e := strongTag(response), encodingFor(request)
	if tag == nil || e == nil {
		return response
	}
	if _, byTag := request.Named(ifNoneMatch); !byTag {
		return response.WithoutName(entityTag) // a date does not tell whether its copy is compressed
	}
	marked := e.markTag(tag.Value, text)
	for _, f := range request {
		if wire.EqualFold(f.Name, ifNoneMatch) && bytes.Contains(f.Value, marked) {
			tag.Value = marked
		}
	}
	return response
}
