package files

import (
	"bytes"
	"net/http"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// conditions are what a request asks of one content (RFC 9110, sections 13.1 and 14.2).
type conditions struct {
	hasMatch, matches           bool // If-Match
	hasNoneMatch, matchesWeakly bool // If-None-Match

	modifiedSince, unmodifiedSince, ifRange, byteRange []byte
}

func readConditions(fields wire.Fields, tag []byte) (c conditions) {
	for _, f := range fields {
		switch {
		case wire.EqualFold(f.Name, "if-match"):
			c.hasMatch, c.matches = true, c.matches || listsTag(f.Value, tag, false)
		case wire.EqualFold(f.Name, "if-none-match"):
			c.hasNoneMatch, c.matchesWeakly = true, c.matchesWeakly || listsTag(f.Value, tag, true)
		case wire.EqualFold(f.Name, "if-modified-since"):
			setOnce(&c.modifiedSince, f.Value)
		case wire.EqualFold(f.Name, "if-unmodified-since"):
			setOnce(&c.unmodifiedSince, f.Value)
		case wire.EqualFold(f.Name, "if-range"):
			setOnce(&c.ifRange, f.Value)
		case wire.EqualFold(f.Name, "range"):
			setOnce(&c.byteRange, f.Value)
		}
	}
	return c
}

// setOnce keeps the value of a field that is no list. A repeat makes it empty, which is invalid.
func setOnce(kept *[]byte, value []byte) {
	if *kept != nil || value == nil {
		value = []byte{}
	}
	*kept = value
}

// listsTag may cut a list at each comma, since gw's own tags have none.
func listsTag(list, tag []byte, weakly bool) bool {
	for len(list) > 0 {
		var item []byte
		item, list = wire.CutItem(list)
		if weakly {
			item = bytes.TrimPrefix(item, []byte("W/"))
		}
		if bytes.Equal(item, tag) || string(item) == "*" {
			return true
		}
	}
	return false
}

// evaluate returns the status for a GET or HEAD, in the order of RFC 9110, section 13.2.2,
// and the part of the content that a 200 or 206 has. hasTwin is set if the
// client may have the start of a compressed copy, which a date does not tell from c.
func (c *content) evaluate(req *wire.Request, hasTwin bool) (status int, offset, length int64) {
	asked := readConditions(req.Fields, c.tag)
	unmodifiedSince, comparesUnmodified := c.comparableDate(asked.unmodifiedSince)
	modifiedSince, comparesModified := c.comparableDate(asked.modifiedSince)
	switch {
	case asked.hasMatch && !asked.matches, !asked.hasMatch && comparesUnmodified && c.modified().After(unmodifiedSince):
		return http.StatusPreconditionFailed, 0, 0
	case asked.matchesWeakly, !asked.hasNoneMatch && comparesModified && !c.modified().After(modifiedSince):
		return http.StatusNotModified, 0, 0
	}
	// Only the very date shows that the client has the start of these bytes: a rollback brings an older file.
	isOwnDate := func(date []byte) bool { return c.date != nil && !hasTwin && bytes.Equal(date, c.date) }
	sameVersion := asked.ifRange == nil || bytes.Equal(asked.ifRange, c.tag) || isOwnDate(asked.ifRange)
	if !asked.hasMatch && asked.ifRange == nil && asked.unmodifiedSince != nil {
		sameVersion = isOwnDate(asked.unmodifiedSince)
	}
	if req.IsHead() || !sameVersion {
		return http.StatusOK, 0, c.stamp.size
	}
	return wire.ParseRange(asked.byteRange, c.stamp.size)
}

// comparableDate reads a condition's date, and reports whether both it and the content's own are valid.
func (c *content) comparableDate(value []byte) (time.Time, bool) {
	if len(value) == 0 || c.date == nil {
		return time.Time{}, false
	}
	date, err := http.ParseTime(string(value))
	return date, err == nil
}
