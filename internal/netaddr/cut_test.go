package netaddr

import (
	"fmt"
	"net"
	"strconv"
	"testing"
)

func TestCutURL(t *testing.T) {
	for url, want := range map[string]string{
		"HTTP://a:1/b?c": "HTTP|a:1|/b?c|true", "//a#b": "|a|#b|true", "h2c://[::1]": "h2c|[::1]||true", "http+unix:///a": "http+unix||/a|true",
		"/a?b=http://c": "||/a?b=http://c|false", "?http://a": "||?http://a|false", "a//b": "||a//b|false", "://a": "||://a|false", "a:1": "||a:1|false", "": "|||false",
	} {
		scheme, authority, target, ok := CutURL(url)
		if got := fmt.Sprintf("%s|%s|%s|%v", scheme, authority, target, ok); got != want {
			t.Errorf("%q: got %q, want %q", url, got, want)
		}
	}
}

func TestCuttingAllocatesNothing(t *testing.T) {
	url := []byte("https://[::1]:08443/a")
	var host []byte
	var port uint16
	allocations := testing.AllocsPerRun(10, func() {
		_, authority, _, _ := CutURL(url)
		bracketed, digits := CutPort(authority)
		host, _ = CutBrackets(bracketed)
		port, _ = ParsePort(digits)
	})
	if string(host) != "::1" || port != 8443 || allocations != 0 {
		t.Errorf("got %q and %d, with %v allocations", host, port, allocations)
	}
}

func FuzzCut(f *testing.F) {
	for _, seed := range []string{"a:65535", "a:65536", "a:+1", "[::1]:80", "[::1]", "a:", "http://a/b", "[fd00::/8]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ParseNetworkPort(text) // must not panic
		if scheme, authority, target, ok := CutURL(text); ok && scheme+"://"+authority+target != text && "//"+authority+target != text {
			t.Errorf("%q has the parts %q, %q and %q", text, scheme, authority, target)
		}
		host, digits := CutPort(text)
		host, _ = CutBrackets(host)
		if wantHost, wantDigits, err := net.SplitHostPort(text); err == nil && (host != wantHost || digits != wantDigits) {
			t.Errorf("%q: got %q and %q, want %q and %q", text, host, digits, wantHost, wantDigits)
		}
		want, err := strconv.ParseUint(digits, 10, 16)
		if port, ok := ParsePort(digits); ok != (err == nil) || ok && uint64(port) != want {
			t.Errorf("%q: got %d and %v", digits, port, ok)
		}
	})
}
