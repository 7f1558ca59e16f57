//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// addSeed adds an input, whole and split at every byte.
func addSeed(f *testing.F, input []byte) {
	f.Add(input, []byte{})
	f.Add(input, bytes.Repeat([]byte{1}, len(input)))
}

// writeInPieces has each read take one piece of these sizes, and then the rest. It closes c.
func writeInPieces(c net.Conn, input, sizes []byte) {
	for _, size := range sizes {
		if n := min(int(size), len(input)); n > 0 {
			c.Write(input[:n])
			input = input[n:]
		}
	}
	c.Write(input)
	c.Close()
}

// FuzzHTTP1 responds with anything twice: at once, and in pieces. The call must end alike.
func FuzzHTTP1(f *testing.F) {
	addSeed(f, []byte("HTTP/1.1 103 Early Hints\r\n\r\n"+okResponse))
	addSeed(f, []byte("HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2;x\r\nok\r\n0\r\nT: 1\r\n\r\n"))
	addSeed(f, []byte("HTTP/1.0 200 OK\r\n\r\nuntil the end"))
	addSeed(f, []byte("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"))
	f.Fuzz(func(t *testing.T, input, sizes []byte) {
		receive := func(sizes []byte) result {
			near, far := net.Pipe()
			var peer sync.WaitGroup
			defer peer.Wait()
			peer.Go(func() {
				far.Read(make([]byte, 1<<10))
				writeInPieces(far, input, sizes)
			})
			e := newEndpoint(Options{Dial: func(context.Context) (net.Conn, error) { return near, nil }})
			defer e.Close()
			return do(e, get())
		}
		atOnce, split := receive(nil), receive(sizes)
		if (atOnce.err == nil) != (split.err == nil) || atOnce.err == nil && !reflect.DeepEqual(atOnce, split) {
			t.Fatalf("in pieces %+v, at once %+v", split, atOnce)
		}
	})
}

func addFrames(f *testing.F) {
	head := h2.AppendBlock(nil, 0, 1, []byte("\x88\x5c\x012"))
	addSeed(f, h2.AppendFrame(head, h2.FrameData, h2.FlagEndStream|h2.FlagPadded, 1, []byte("\x01hi\x00")))
	addSeed(f, h2.AppendFrame(nil, h2.FrameHeaders, h2.FlagEndStream|h2.FlagEndHeaders|h2.FlagPriority, 3, []byte("\x00\x00\x00\x00\x01\x89")))
	addSeed(f, h2.AppendFrame(h2.AppendFrame(nil, h2.FrameHeaders, 0, 1, nil), h2.FrameContinuation, h2.FlagEndHeaders, 1, []byte{0x88}))
	addSeed(f, h2.AppendFrame(nil, h2.FrameSettings, 0, 0, h2.AppendSetting(nil, h2.SettingInitialWindow, 9)))
	addSeed(f, h2.AppendWords(h2.AppendWords(nil, h2.FrameWindowUpdate, 3, 5), h2.FrameReset, 3, uint32(h2.CodeRefused)))
	addSeed(f, h2.AppendWords(h2.AppendWords(nil, h2.FramePing, 0, 1, 2), h2.FrameGoAway, 0, 1, 0))
}

// FuzzConnection sends anything to a client with open streams, split anywhere. Every
// call must end, and a response that looks whole must have its declared length.
func FuzzConnection(f *testing.F) {
	addFrames(f)
	f.Fuzz(func(t *testing.T, input, sizes []byte) {
		scripted(t, Options{Connect: time.Second, Size: 1}, func(r *rig) {
			upload, feed := newUpload()
			feed.pieces <- []byte("piece")
			calls := []<-chan result{r.start(get()), r.start(newCall("POST", "/", "a body")), r.start(upload)}
			p := r.accept(window(2))
			writeInPieces(p.nc, input, sizes)
			for _, done := range calls {
				got := <-done
				n := int64(len(got.body))
				if errors.Is(got.err, io.EOF) || errors.Is(got.err, wire.ErrTimeout) ||
					got.length != wire.Unknown && (n > got.length || got.err == nil && n != got.length) {
					r.Errorf("got %+v", got)
				}
			}
		})
	})
}
