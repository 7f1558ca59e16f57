package http1

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// maxNominated bounds the names in Connection, each of which costs a pass.
const maxNominated = 32

// What can be wrong with a head. The texts reach clients, so they quote nothing.
var (
	ErrTooManyFields = errors.New("more than 1024 header lines")
	ErrUnknownCoding = errors.New("a transfer coding besides chunked")
	errLineEnd       = errors.New("a line does not end in CRLF")
	errFieldName     = errors.New("a header line is folded or has no valid name")
	errFieldValue    = errors.New("a header value has a control character")
	errLength        = errors.New("invalid or conflicting Content-Length")
	errCoding        = errors.New("a Transfer-Encoding other than chunked")
	errUpgrades      = errors.New("more than 32 Upgrade lines")
	errNominated     = errors.New("more than 32 names in Connection")
)

// ScanFields appends the fields of a block that ends in a blank line. They
// borrow from it. Strict is for what clients send, where a second reading of
// the same bytes is an attack; a response may have bare LFs, and spaces before
// a colon, which a proxy must remove (RFC 9112, sections 2.2 and 5.1).
func ScanFields(dst wire.Fields, block []byte, strict bool) (wire.Fields, error) {
	for len(block) > 0 {
		end := bytes.IndexByte(block, '\n')
		if end < 0 {
			return dst, errLineEnd
		}
		line := block[:end]
		block = block[end+1:]
		if end > 0 && line[end-1] == '\r' {
			line = line[:end-1]
		} else if strict {
			return dst, errLineEnd
		}
		if len(line) == 0 {
			break
		}
		colon := bytes.IndexByte(line, ':')
		if colon < 0 {
			return dst, errFieldName
		}
		name, value := line[:colon], wire.Trim(line[colon+1:])
		if !wire.ValidName(name) {
			if name = bytes.TrimRight(name, " \t"); strict || !wire.ValidName(name) {
				return dst, errFieldName
			}
		}
		if !wire.ValidValue(value) {
			return dst, errFieldValue
		}
		if len(dst) == wire.MaxFields {
			return dst, ErrTooManyFields
		}
		dst = append(dst, wire.Field{Name: name, Value: value, Kind: wire.KindOf(name)})
	}
	return dst, nil
}

// Hop is what a head says about its own connection and framing.
type Hop struct {
	Length    int64 // wire.Unknown without Content-Length
	Chunked   bool
	Close     bool
	KeepAlive bool
	Upgrade   []byte // only if Connection names it
	// Protocols is what the Upgrade lines list, whether or not Connection names them.
	Protocols []byte
	// IdleLimit is Keep-Alive's timeout, if Timed: how long the sender keeps an idle connection.
	IdleLimit     time.Duration
	Timed         bool
	WantsTrailers bool
	// HopTrailers lists the names in Connection that a chunked body's trailers must lose.
	HopTrailers string
}

// TakeHop removes the hop-by-hop fields in place (RFC 9110, section 7.6.1),
// and returns what they said.
func TakeHop(fields wire.Fields) (wire.Fields, Hop, error) {
	hop := Hop{Length: wire.Unknown}
	var nominated [maxNominated][]byte
	names, upgradeLines, kept, upgrading := 0, 0, 0, false
	for i := range fields {
		f := &fields[i]
		switch f.Kind {
		case wire.ContentLength:
			n, ok := wire.ParseLength(f.Value)
			if !ok || hop.Length != wire.Unknown && n != hop.Length {
				return nil, hop, errLength
			}
			if hop.Length != wire.Unknown {
				continue // a repeat of the same length (RFC 9110, section 8.6)
			}
			hop.Length = n
		case wire.TransferEncoding:
			if hop.Chunked || !wire.EqualFold(f.Value, "chunked") {
				return nil, hop, codingFault(f.Value)
			}
			hop.Chunked = true
		case wire.Upgrade:
			if upgradeLines++; upgradeLines > maxNominated {
				return nil, hop, errUpgrades
			}
			if len(hop.Protocols) == 0 {
				hop.Protocols = f.Value
			} else if len(f.Value) > 0 {
				hop.Protocols = slices.Concat(hop.Protocols, []byte(", "), f.Value)
			}
		case wire.KeepAlive:
			hop.readKeepAlive(f.Value)
		case wire.TE:
			hop.WantsTrailers = hop.WantsTrailers || hasItem(f.Value, "trailers")
		case wire.Connection:
			for item, rest := []byte(nil), f.Value; len(rest) > 0; {
				switch item, rest = wire.CutItem(rest); {
				case wire.EqualFold(item, "keep-alive"):
					hop.KeepAlive = true
				case wire.EqualFold(item, "close"):
					hop.Close = true
				case wire.EqualFold(item, "upgrade"):
					upgrading = true
				case names == maxNominated:
					return nil, hop, errNominated
				default:
					nominated[names] = item
					names++
				}
			}
		}
		if !f.Kind.HopByHop() {
			if kept != i {
				fields[kept] = *f
			}
			kept++
		}
	}
	fields = fields[:kept]
	for _, name := range nominated[:names] {
		// Framing, routing and a trusted proxy's word are not the sender's to withdraw.
		if kind := wire.KindOf(name); kind != wire.ContentLength && kind != wire.Host && !kind.Forwarding() {
			fields = fields.WithoutName(name)
			if hop.Chunked && !kind.HopByHop() && len(name) > 0 {
				hop.HopTrailers += string(name) + "," // a copy: the head is gone by then
			}
		}
	}
	if upgrading {
		hop.Upgrade = hop.Protocols
	}
	return fields, hop, nil
}

// codingFault tells a coding that gw does not implement from a list that leaves
// the body's end unknown (RFC 9112, sections 6.1 and 6.3).
func codingFault(list []byte) error {
	comma := bytes.LastIndexByte(list, ',')
	if comma > 0 && wire.EqualFold(wire.Trim(list[comma+1:]), "chunked") && !hasItem(list[:comma], "chunked") {
		return ErrUnknownCoding
	}
	return errCoding
}

// readKeepAlive reads a value such as "timeout=5, max=100" (RFC 2068, section 19.7.1.1).
func (hop *Hop) readKeepAlive(list []byte) {
	for len(list) > 0 {
		var item []byte
		item, list = wire.CutItem(list)
		name, value, _ := bytes.Cut(item, []byte("="))
		seconds, ok := wire.ParseLength(bytes.Trim(value, " \t\""))
		if ok && wire.EqualFold(wire.Trim(name), "timeout") {
			hop.IdleLimit, hop.Timed = time.Duration(min(seconds, 1<<31))*time.Second, true
		}
	}
}

func hasItem(list []byte, want string) bool {
	for len(list) > 0 {
		var item []byte
		if item, list = wire.CutItem(list); wire.EqualFold(item, want) {
			return true
		}
	}
	return false
}
