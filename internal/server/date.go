package server

import (
	"net/http"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

var dateField = wire.NewField("Date", "")

// dateCache holds the Date of one second as text. Each pooled request has its
// own, so that a new second needs no lock and no allocation.
type dateCache struct {
	second int64
	text   [len(http.TimeFormat)]byte
}

// ensure adds Date to a response that has none (RFC 9110, section 6.6.1). The
// value is valid until the next call.
func (d *dateCache) ensure(fields wire.Fields) wire.Fields {
	if _, dated := fields.Named(dateField.Name); dated {
		return fields
	}
	return append(fields, dateField.With(d.now()))
}

func (d *dateCache) now() []byte {
	now := time.Now()
	if now.Unix() != d.second {
		d.second = now.Unix()
		now.UTC().AppendFormat(d.text[:0], http.TimeFormat)
	}
	return d.text[:]
}
