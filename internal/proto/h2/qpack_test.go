package h2

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/quic-go/qpack"

	"github.com/gw/gw/internal/proto/wire"
)

// referenceQPACK decodes with another implementation.
func referenceQPACK(src []byte) (lines []string, ok bool) {
	for next := qpack.NewDecoder().Decode(src); ; {
		f, err := next()
		if err != nil {
			return lines, errors.Is(err, io.EOF)
		}
		lines = append(lines, f.Name+": "+f.Value)
	}
}

func FuzzQPACKAgreesWithAnotherDecoder(f *testing.F) {
	for index := range len(qpackTable) + 1 {
		f.Add(appendInt([]byte{0, 0}, qpackIndexed, 6, index))
	}
	var block bytes.Buffer
	encoder := qpack.NewEncoder(&block)
	_ = encoder.WriteField(qpack.HeaderField{Name: ":path", Value: "/index"})
	_ = encoder.WriteField(qpack.HeaderField{Name: "x-a-long-name", Value: "value"})
	f.Add(block.Bytes())
	f.Fuzz(func(t *testing.T, src []byte) {
		if len(src) < 2 || src[0] != 0 || src[1] != 0 {
			src = append([]byte{0, 0}, src...) // the two differ on a base that no field uses
		}
		var b Block
		ok := b.DecodeQPACK(src, 1<<30)
		var got []string
		for _, field := range b.Fields {
			got = append(got, string(field.Name)+": "+string(field.Value))
		}
		want, wantOK := referenceQPACK(src)
		if ok && (!wantOK || !slices.Equal(got, want)) || !ok && len(src) < 5 && len(want) > len(got) {
			t.Errorf("got %q (%v), want %q (%v)", got, ok, want, wantOK)
		}
	})
}

func TestQPACKHeadIsReadByAnotherDecoder(t *testing.T) {
	fields := wire.Fields{
		wire.NewField("Content-Type", "a/b"), wire.NewField("Connection", "close"),
		wire.NewField("X-A-Long-Name", " v "), wire.NewField("Date", "today"),
	}
	got, ok := referenceQPACK(AppendQPACKHead(nil, &wire.Response{Status: 418, Fields: fields, Length: 7}))
	want := []string{":status: 418", "content-type: a/b", "x-a-long-name: v", "date: today", "content-length: 7"}
	if !ok || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, ok, want)
	}
}

func TestQPACKAllocatesNothing(t *testing.T) {
	resp := &wire.Response{Status: 404, Fields: wire.Fields{wire.NewField("X-Name", "value")}, Length: 7}
	room := make([]byte, 0, MaxEncoded(resp.Fields))
	var b Block
	if n := testing.AllocsPerRun(10, func() { b.DecodeQPACK(AppendQPACKHead(room, resp), 1<<10) }); n != 0 || len(b.Fields) != 3 {
		t.Errorf("%v allocations for %d fields", n, len(b.Fields))
	}
}
