package replay

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gw/gw/internal/signal/deadletter"
)

func FuzzRecord(f *testing.F) {
	f.Add(string(lines(0, 1)))
	f.Add(pretty)
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseRecord([]byte(text)); err == nil && !strings.Contains(r.wrapped(), r.Signal) {
			t.Fatalf("%q lost its signal", text)
		}
		line := (&deadletter.Letter{Route: text, Signal: []byte(text)}).Append(nil)
		r, _ := parseRecord(line)
		if strings.Count(string(line), "\n") != 1 || utf8.ValidString(text) && (r.Signal != text || r.Route != text) {
			t.Fatalf("%q was stored as %s", text, line)
		}
	})
}
