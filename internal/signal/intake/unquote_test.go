package intake

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzUnquote(f *testing.F) {
	for _, seed := range []string{``, `plain é`, `a\"\\\/\b\f\n\r\t`, `refun\u0064`, `\ud83d\ude00`, `\ud83d`, `\ud83d\u0041\ude00`, `\u12`, `\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := []byte(`"` + text + `"`)
		got := string(Unquote(value))
		var want string
		if !utf8.Valid(value) || json.Unmarshal(value, &want) != nil {
			return
		}
		if got != want {
			t.Errorf("Unquote(%s) = %q, want %q", value, got, want)
		}
		if !HasText(value, want) || HasText(value, want+"x") || want != "" && HasText(value, "") {
			t.Errorf("HasText(%s) does not hold for exactly %q", value, want)
		}
	})
}
