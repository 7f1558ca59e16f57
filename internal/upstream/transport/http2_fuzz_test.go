//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

func addFrames(f *testing.F) {
	head := h2.AppendBlock(nil, 0, 1, []byte("\x88\x5c\x012"))
	f.Add(h2.AppendFrame(head, h2.FrameData, h2.FlagEndStream|h2.FlagPadded, 1, []byte("\x01hi\x00")))
	f.Add(h2.AppendFrame(nil, h2.FrameHeaders, h2.FlagEndStream|h2.FlagEndHeaders|h2.FlagPriority, 3, []byte("\x00\x00\x00\x00\x01\x89")))
	f.Add(h2.AppendFrame(h2.AppendFrame(nil, h2.FrameHeaders, 0, 1, nil), h2.FrameContinuation, h2.FlagEndHeaders, 1, []byte{0x88}))
	f.Add(h2.AppendFrame(nil, h2.FrameSettings, 0, 0, h2.AppendSetting(nil, h2.SettingInitialWindow, 9)))
	f.Add(h2.AppendWords(h2.AppendWords(nil, h2.FrameWindowUpdate, 3, 5), h2.FrameReset, 3, uint32(h2.CodeRefused)))
	f.Add(h2.AppendWords(h2.AppendWords(nil, h2.FramePing, 0, 1, 2), h2.FrameGoAway, 0, 1, 0))
}

// FuzzConnection sends anything to a client with open streams. Every call must
// end, and a response that looks whole must have its declared length.
func FuzzConnection(f *testing.F) {
	addFrames(f)
	f.Fuzz(func(t *testing.T, b []byte) {
		scripted(t, Options{Connect: time.Second, Size: 1}, func(r *rig) {
			upload, feed := newUpload()
			feed.pieces <- []byte("piece")
			calls := []<-chan result{r.start(get()), r.start(newCall("POST", "/", "a body")), r.start(upload)}
			p := r.accept(window(2))
			p.nc.Write(b)
			p.nc.Close()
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
