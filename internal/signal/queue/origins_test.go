package queue

import (
	"net"
	"testing"
)

func inPool(origin string) bool { return origin == "member:80" }

func someOrigins(t testing.TB) *Origins {
	a, err := ParseOrigins([]string{"pool", "Node-1.Example:08080", "10.1.0.0/16:9000", "[fd00::/8]:9000", "[2001:DB8:0::1]:1"})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestOriginHasOneSpellingOrIsRefused(t *testing.T) {
	a := someOrigins(t)
	for header, canonical := range map[string]string{
		"MEMBER:80": "member:80", " node-1.example.:8080 ": "node-1.example:8080",
		"10.1.2.3:09000": "10.1.2.3:9000", "[::ffff:10.1.2.3]:9000": "10.1.2.3:9000",
		"[FD00:0::7]:9000": "[fd00::7]:9000", "[2001:db8::1]:1": "[2001:db8::1]:1",

		"": "", "member": "", "member:81": "", "member:65616": "", "member:+80": "", "member..:80": "", "pool:80": "",
		"http://member:80": "", "x@member:80": "", "member:80, member:80": "", "10.2.0.1:9000": "", "10.1.2.3:9001": "",
		"010.1.2.3:9000": "", "10.1.515:9000": "", "10.1.2.3.example:9000": "", "[fd00::7%eth0]:9000": "", "fd00::7:9000": "",
	} {
		got, ok := a.Allow(nil, []byte(header), inPool)
		if string(got) != canonical || ok != (canonical != "") {
			t.Errorf("%q: got %q, %v; want %q", header, got, ok, canonical)
		}
	}
	none, _ := ParseOrigins(nil)
	_, ok := none.Allow(nil, []byte("member:80"), inPool)
	want(t, "allowed with no origins", ok, false)
}

func TestBadEntryIsAnError(t *testing.T) {
	for _, entry := range []string{"", "node", "10.0.0.0/8", "10.0.0.0/33:80", "node:0", "*:80"} {
		if _, err := ParseOrigins([]string{entry}); err == nil {
			t.Errorf("%q was taken", entry)
		}
	}
}

func FuzzOrigin(f *testing.F) {
	for _, seed := range []string{"Node.:080", "[::FFFF:1.2.3.4]:1", "[fd00::/8]:9", "[:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseOrigins([]string{text}) // must not panic
		once, _, ok := appendOrigin(nil, []byte(text))
		if !ok {
			return
		}
		twice, _, _ := appendOrigin(nil, once)
		if _, _, err := net.SplitHostPort(string(once)); err != nil || string(twice) != string(once) {
			t.Fatalf("%q became %q, then %q: %v", text, once, twice, err)
		}
	})
}
