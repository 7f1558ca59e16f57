package proxyproto

import (
	"errors"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
)

func version2(command, protocol byte, body string) string {
	return "\r\n\r\n\x00\r\nQUIT\n" + string([]byte{command, protocol, byte(len(body) >> 8), byte(len(body))}) + body
}

const (
	ports = "\x12\x67\x01\xbb"
	four  = "\xc0\x00\x02\x01\x0a\x00\x00\x01" + ports
	six   = "\x20\x01\x0d\xb8\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"
	long  = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
)

// sources gives each valid header's source, or "" for none.
var sources = map[string]string{
	"PROXY TCP4 192.0.2.1 10.0.0.1 4711 443\r\n":              "192.0.2.1:4711",
	"PROXY TCP6 2001:db8::1 ::1 4711 443\r\n":                 "[2001:db8::1]:4711",
	"PROXY TCP6 ::ffff:192.0.2.1 ::1 1 2\r\n":                 "192.0.2.1:1",
	"PROXY TCP6 :: :: 0 0\r\n":                                "[::]:0",
	"PROXY UNKNOWN\r\n":                                       "",
	"PROXY UNKNOWN " + long + " " + long + " 65535 65535\r\n": "",
	version2(0x21, 0x11, four):                                "192.0.2.1:4711",
	version2(0x21, 0x11, four+strings.Repeat("\x04", 3000)):   "192.0.2.1:4711",
	version2(0x21, 0x21, six+six+ports):                       "[2001:db8::1]:4711",
	version2(0x21, 0x31, strings.Repeat("\x00", 216)):         "",
	version2(0x20, 0x11, four):                                "",
	version2(0x20, 0x00, ""):                                  "",
}

func TestReadsTheHeaderAndNoMore(t *testing.T) {
	for header, text := range sources {
		want, _ := netip.ParseAddrPort(text)
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, func(r io.Reader) io.Reader { return r }} {
			r := strings.NewReader(header + "\x16\x03\x01")
			if got, err := Read(pace(r)); got != want || err != nil || r.Len() != 3 {
				t.Errorf("%.60q: got %v, %v, with %d bytes left", header, got, err, r.Len())
			}
		}
	}
}

func TestCutHeaderIsAnError(t *testing.T) {
	for header := range sources {
		for n := 1; n < len(header); n++ {
			if _, err := Read(strings.NewReader(header[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%.60q cut at %d: %v", header, n, err)
			}
		}
	}
}

func TestBadHeaders(t *testing.T) {
	for header, want := range map[string]error{
		"":                                        io.EOF,
		"G":                                       ErrMissing,
		"POST / HTTP/1.1\r\n":                     ErrMissing,
		"\x16\x03\x01":                            ErrMissing,
		"PROXY TCP4 192.0.2.1 10.0.0.1 1 2\n":     ErrMalformed,
		"PROXY TCP4 ::1 ::1 1 2\r\n":              ErrMalformed,
		"PROXY TCP4 192.0.2.1 10.0.0.1 1\r\n":     ErrMalformed,
		"PROXY TCP6 ::1 ::1 65536 2\r\n":          ErrMalformed,
		"PROXY TCP6 fe80::1%eth0 ::1 1 2\r\n":     ErrMalformed,
		"PROXY UDP4 192.0.2.1 10.0.0.1 1 2\r\n":   ErrMalformed,
		"PROXY UNKNOWN" + strings.Repeat(" ", 99): ErrMalformed,
		version2(0x11, 0x11, four):                ErrMalformed,
		version2(0x22, 0x11, four):                ErrMalformed,
		version2(0x21, 0x41, four):                ErrMalformed,
		version2(0x21, 0x21, four):                ErrMalformed,
	} {
		if _, err := Read(strings.NewReader(header)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", header, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for header := range sources {
		f.Add(header + "GET")
	}
	f.Fuzz(func(t *testing.T, input string) {
		whole, slow := strings.NewReader(input), strings.NewReader(input)
		a, errA := Read(whole)
		b, errB := Read(iotest.OneByteReader(slow))
		if a != b || (errA == nil) != (errB == nil) || errA == nil && whole.Len() != slow.Len() {
			t.Fatalf("at once: %v, %v; byte by byte: %v, %v", a, errA, b, errB)
		}
	})
}
