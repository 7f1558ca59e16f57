//go:build !race

package intake

import (
	"bytes"
	"testing"
)

func TestSplitAllocatesNothing(t *testing.T) {
	const array = "[" + sample + "," + sample + "]"
	var p Parser
	groups := 0
	rules := Rules{MaxUnpacked: 1 << 20, MaxSignal: 1 << 20, Unwrap: ParsePointer("/batch"), KeepWrappers: true}
	for name, body := range map[string][2][]byte{
		"object":  {[]byte(sample)},
		"array":   {[]byte(array)},
		"wrapped": {[]byte(`{"batch":` + array + "}")},
		"many":    {bytes.Repeat([]byte("{}"), 4000)},
		"lines":   {[]byte(sample + "\r\n" + sample)},
		"deflate": {packZlib(array), []byte("deflate")},
		"zstd":    {packZstd(array), []byte("zstd")},
		"gzip":    {pack(array), []byte("gzip")},
	} {
		if n := testing.AllocsPerRun(100, func() {
			if _, err := p.Split(body[0], body[1], &rules); err != nil {
				t.Fatal(err)
			}
			for range p.Groups() {
				groups++
			}
			p.Release()
		}); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
