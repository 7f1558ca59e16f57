package h2

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/proto/wire"
)

var testLimits = BlockLimits{Kept: 128 << 10, Packed: 256 << 10, Unpacked: 1 << 30}

func sameFields(got wire.Fields, want []hpack.HeaderField) bool {
	return slices.EqualFunc(got, want, func(g wire.Field, w hpack.HeaderField) bool {
		return string(g.Name) == w.Name && string(g.Value) == w.Value
	})
}

func TestDecoderFollowsAChangingTable(t *testing.T) {
	var (
		d   Decoder
		b   Block
		src bytes.Buffer
	)
	d.Init(testLimits)
	encoder, rng := hpack.NewEncoder(&src), rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		src.Reset()
		if rng.IntN(100) == 0 {
			encoder.SetMaxDynamicTableSize(rng.Uint32N(2 * tableSize))
		}
		var want []hpack.HeaderField
		for range 1 + rng.IntN(8) {
			f := hpack.HeaderField{Name: fmt.Sprint("n", rng.IntN(9)), Value: strings.Repeat(fmt.Sprint(rng.IntN(4)), rng.IntN(4)<<rng.IntN(12))}
			if rng.IntN(3) == 0 {
				e := staticTable[rng.IntN(len(staticTable))]
				f.Name, f.Value = e.name, e.value
			}
			_ = encoder.WriteField(f)
			want = append(want, f)
		}
		if err := d.Decode(&b, src.Bytes()); err != nil || !sameFields(b.Fields, want) {
			t.Fatalf("block %d: error %v, or other fields", i, err)
		}
	}
}

// sizeUpdates cuts the table size updates off the front of a block.
func sizeUpdates(src []byte) (updates [][]byte, rest []byte) {
	for len(src) > 0 && src[0]&0xe0 == 0x20 {
		_, rest, ok := cutInt(src, 5)
		if !ok {
			break
		}
		updates, src = append(updates, src[:len(src)-len(rest)]), rest
	}
	return updates, src
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte("\x88\x40\x01a\x01b\x61\x96\xd0\x7a\xbe\x94\x10\x54\xd4\x44\xa8\x20\x05\x95\x04\x0b\x81\x66\xe0\x82\xa6\x2d\x1b\xff"), []byte("\xbe\xbf\x7f\x00\x01c"))
	f.Add([]byte("\x3f\x09\x40\x01a\x01b\x40\x01c\x01d"), []byte("\x20\x3f\xe1\x1f\x10\x01a\x00"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var (
			d Decoder
			b Block
		)
		d.Init(testLimits)
		reference := hpack.NewDecoder(tableSize, nil)
		for _, src := range [][]byte{first, second, first} {
			err := d.Decode(&b, src)
			// x/net may refuse the second update that RFC 7541, section 4.2 allows.
			updates, rest := sizeUpdates(src)
			var want []hpack.HeaderField
			var wantErr error
			for _, part := range append(updates, rest) {
				if wantErr == nil {
					want, wantErr = reference.DecodeFull(part)
				}
			}
			if err != nil && wantErr == nil && hasLateUpdate(&d, rest) {
				return // x/net lets that pass while its table is empty
			}
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("error %v, x/net has %v", err, wantErr)
			}
			if err != nil || b.TooLarge {
				return
			}
			if !sameFields(b.Fields, want) {
				t.Fatalf("got %v, x/net has %v", b.Fields, want)
			}
		}
	})
}

func hasLateUpdate(d *Decoder, src []byte) bool {
	for ok := true; ok && len(src) > 0; src, ok = d.field(new(Block), src) {
		if src[0]&0xe0 == 0x20 {
			return true
		}
	}
	return false
}

func TestInvalidFieldStaysInvalidInTheTable(t *testing.T) {
	var (
		d Decoder
		b Block
	)
	d.Init(testLimits)
	for _, step := range []struct {
		src  string
		want *Violation
	}{
		{"\x40\x01a\x01\n", ErrValue}, {"\xbe", ErrValue}, {"\x7e\x01b", nil}, {"\xbe", nil},
		{"\x40\x01A\x01b", ErrName}, {"\xbe", ErrName}, {"\x7e\x01c", ErrName},
	} {
		if v := d.Decode(&b, []byte(step.src)); v != nil || b.Flaw != step.want {
			t.Errorf("%q: violation %v and flaw %v, want flaw %v", step.src, v, b.Flaw, step.want)
		}
	}
}

func TestRepeatsOfALargeFieldLeaveLittleGarbage(t *testing.T) {
	var d Decoder
	d.Init(BlockLimits{Kept: 64 << 10, Packed: 128 << 10, Unpacked: 128 << 10})
	first := append([]byte("\x40\x01x\x7f\xa1\x1e"), bytes.Repeat([]byte("v"), 4000)...)
	if v := d.Decode(new(Block), first); v != nil {
		t.Fatal(v)
	}
	for repeats, most := range map[int]float64{7: 0, 20: 10} {
		var b Block
		src := bytes.Repeat([]byte{0xbe}, repeats)
		if got := testing.AllocsPerRun(10, func() { _ = d.Decode(&b, src) }); got > most {
			t.Errorf("%d repeats: %v allocations, want at most %v", repeats, got, most)
		}
	}
}
