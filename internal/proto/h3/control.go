package h3

import (
	"slices"

	"github.com/quic-go/quic-go/quicvarint"
)

// maxSettings is the largest SETTINGS frame.
const maxSettings = 1 << 10

// Control checks a client's control stream (RFC 9114, section 6.2.1). Nothing
// on it concerns a server that neither pushes nor has a dynamic table.
type Control struct {
	frames   frames
	settings []byte
	settled  bool
}

// Feed takes the next bytes of the stream, after its type.
func (c *Control) Feed(p []byte) *Violation {
	for len(p) > 0 {
		payload, rest, began := c.frames.cut(p)
		p = rest
		if began {
			if v := c.beginFrame(c.frames.left + uint64(len(payload))); v != nil {
				return v
			}
		}
		if c.settled || c.frames.kind != frameSettings {
			continue
		}
		c.settings = append(c.settings, payload...)
		if c.frames.left == 0 {
			if v := checkSettings(c.settings); v != nil {
				return v
			}
			c.settings, c.settled = nil, true
		}
	}
	return nil
}

func (c *Control) beginFrame(size uint64) *Violation {
	switch kind := c.frames.kind; {
	case !c.settled && kind != frameSettings:
		return ErrMissingSettings
	case !c.settled && size > maxSettings:
		return ErrSettingsSize
	case !c.settled, kind == frameGoAway, kind == frameMaxPushID, unknownFrame(kind):
		return nil
	case kind == frameCancelPush:
		return ErrPush
	}
	return ErrFrameUnexpected
}

// checkSettings applies RFC 9114, section 7.2.4.
func checkSettings(p []byte) *Violation {
	var seen []uint64
	for len(p) > 0 {
		id, idLen, err := quicvarint.Parse(p)
		if err != nil {
			return ErrFrame
		}
		_, valueLen, err := quicvarint.Parse(p[idLen:])
		if err != nil {
			return ErrFrame
		}
		if onlyHTTP2 := id == 0 || 2 <= id && id <= 5; onlyHTTP2 || slices.Contains(seen, id) {
			return ErrSettings
		}
		seen, p = append(seen, id), p[idLen+valueLen:]
	}
	return nil
}
