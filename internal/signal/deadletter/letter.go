// Package deadletter keeps dropped signals in a file.
// The file is stored user data: every later gw must read what this one writes.
package deadletter

import (
	"strconv"
	"time"

	"github.com/gw/gw/internal/signal/intake"
)

// Version is the format of the lines that Append writes. A new field keeps
// it; a change to the meaning of a field raises it.
const Version = 1

// Letter is one dropped signal. Its slices are borrowed.
type Letter struct {
	Time                  time.Time // of the drop
	Route, Origin, Reason string
	Status                int    // of the last response to it, or 0
	Envelope              []byte // the members of its envelope but the signal, without braces
	SenderID              []byte // by signal.id, or empty
	Signal                []byte // UTF-8, as intake ensures
	ResponseText          string // the start of that response's body
}

// Append appends the letter to dst as one line. The signal is stored as a
// string, which keeps its spacing and line breaks through any JSON tool.
func (l *Letter) Append(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"version":`...), Version, 10)
	dst = l.Time.UTC().AppendFormat(append(dst, `,"time":"`...), "2006-01-02T15:04:05.000Z")
	dst = intake.AppendEscaped(append(dst, `","route":"`...), []byte(l.Route))
	dst = intake.AppendEscaped(append(dst, `","origin":"`...), []byte(l.Origin))
	dst = intake.AppendEscaped(append(dst, `","reason":"`...), []byte(l.Reason))
	dst = strconv.AppendInt(append(dst, `","status":`...), int64(l.Status), 10)
	if l.ResponseText != "" {
		dst = append(intake.AppendEscaped(append(dst, `,"answer":"`...), []byte(l.ResponseText)), '"')
	}
	if len(l.SenderID) > 0 {
		dst = append(intake.AppendEscaped(append(dst, `,"id":"`...), l.SenderID), '"')
	}
	if len(l.Envelope) > 0 {
		dst = append(dst, `,"envelope":{`...)
		dst = append(append(dst, l.Envelope...), '}')
	}
	dst = intake.AppendEscaped(append(dst, `,"signal":"`...), l.Signal)
	return append(dst, "\"}\n"...)
}
