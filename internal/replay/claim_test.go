package replay

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func TestClaimHoldsOnlyWhileItsReplayRuns(t *testing.T) {
	claim, end, err := newClaim()
	if err != nil {
		t.Fatal(err)
	}
	claim.Route = "a name\nof an old release"
	got := ParseClaim(claim.String())
	if got != claim || !got.FromThisMachine() {
		t.Errorf("%v came back as %v, or does not hold", claim, got)
	}
	end()
	if got.FromThisMachine() {
		t.Error("the claim outlives its replay")
	}
}

func FuzzOpenLetter(f *testing.F) {
	f.Add([]byte(`{"envelope":{ "id":"1" },"signal":{"n":1}}`))
	f.Add([]byte(`{"signal":{},"envelope":7}`))
	f.Fuzz(func(t *testing.T, letter []byte) {
		if !json.Valid(letter) || !utf8.Valid(letter) {
			return
		}
		members, signal, err := OpenLetter(letter)
		if err == nil && (!json.Valid(signal) || !json.Valid([]byte("{"+string(members)+"}"))) {
			t.Fatalf("%q gave %q and %q", letter, members, signal)
		}
	})
}
