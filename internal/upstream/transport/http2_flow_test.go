//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

func (r *rig) wantData(p *peer, want string, wantEnd bool) {
	r.Helper()
	if got, ended := p.body(); got != want || ended != wantEnd {
		r.Fatalf("got %d bytes %.20q, ended %v; want %d bytes %.20q, %v", len(got), got, ended, len(want), want, wantEnd)
	}
}

func (p *peer) fillWindow(id uint32) {
	for range streamWindow / h2.MaxFrame {
		p.WriteData(id, false, make([]byte, h2.MaxFrame))
	}
}

func TestBodyFollowsTheStreamWindow(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		r.start(newCall("POST", "/", "0123456789"))
		p := r.accept(window(3))
		r.wantData(p, "012", false)
		p.WriteSettings(window(1)) // the window is now -2
		p.WriteWindowUpdate(1, 3)
		r.wantData(p, "3", false)
		p.WriteSettings(window(5))
		r.wantData(p, "4567", false)
		p.WriteWindowUpdate(1, 2)
		r.wantData(p, "89", true)
	})
}

func TestUnreadUploadSendsLaterBodiesElsewhere(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		body := noise(h2.DefaultWindow + 10)
		r.start(newCall("POST", "/", body))
		p := r.accept(window(1 << 20))
		r.wantData(p, body[:h2.DefaultWindow], false)
		time.Sleep(3 * sweepEvery)
		r.start(newCall("POST", "/", "small"))
		r.wantData(r.accept(), "small", true)
		p.WriteWindowUpdate(0, 10)
		r.wantData(p, body[h2.DefaultWindow:], true)
	})
}

func TestWindowIsGivenBackAsTheCallerReads(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call := get()
		done := r.startUntilHead(call)
		p := r.accept()
		p.head(1, false, ":status", "200")
		if err := <-done; err != nil || call.Response.Body.Ready() {
			r.Fatalf("error %v, or ready with no data", err)
		}
		p.fillWindow(1)
		if early := p.take(http2.FrameWindowUpdate); len(early) > 0 {
			r.Errorf("window given for unread data: %v", early)
		}
		call.Response.Body.Next()
		if got := p.take(http2.FrameWindowUpdate); len(got) != 1 || got[0].value != streamWindow {
			r.Errorf("updates %v", got)
		}
		p.fillWindow(1)
		p.WriteData(1, false, []byte("x"))
		synctest.Wait()
		if got := finish(call); len(got.body) != streamWindow || !errors.Is(got.err, h2.ErrOverrun) {
			r.Errorf("%d bytes, then %v", len(got.body), got.err)
		}
	})
}

// Node's server sends the end in a frame of its own, and only while the window is open.
func TestWindowOpensForTheEndOfABodyThatFillsIt(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call := get()
		done := r.startUntilHead(call)
		p := r.accept()
		p.head(1, false, ":status", "200", "content-length", strconv.Itoa(streamWindow))
		p.fillWindow(1)
		synctest.Wait()
		if err := <-done; err != nil || !call.Response.Body.Ready() {
			r.Fatalf("error %v, or the body is held back", err)
		}
		if piece, _ := call.Response.Body.Next(); len(piece) != streamWindow-1 || call.Response.Body.Ready() {
			r.Errorf("%d bytes before the end, or the last one is ready", len(piece))
		}
		p.next(http2.FrameWindowUpdate)
		p.WriteData(1, true, nil)
		if got := finish(call); len(got.body) != 1 || got.err != nil {
			r.Errorf("%d bytes after the end, then %v", len(got.body), got.err)
		}
	})
}

func TestDataOfCancelledStreamsReturnsToTheConnection(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		done := r.start(get())
		p := r.accept()
		p.response(1, "")
		r.wantBody(done, "")
		const step = 16 << 20
		for range step / h2.MaxFrame {
			p.WriteData(1, false, make([]byte, h2.MaxFrame))
		}
		if f := p.next(http2.FrameWindowUpdate); f.StreamID != 0 || f.value != step {
			r.Errorf("got %+v", f)
		}
	})
}

func TestBrokenUploadNeverLooksWhole(t *testing.T) {
	for name, end := range map[string]func(*feed){
		"fails": (*feed).fail,
		"short": func(f *feed) { close(f.pieces) },
		"long":  func(f *feed) { f.pieces <- []byte("def") },
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				call, f := newUpload()
				call.Request.Length = 5
				f.pieces <- []byte("abc")
				done := r.start(call)
				p := r.accept()
				r.wantData(p, "abc", false)
				end(f)
				r.wantErr(done, wire.ErrUpload)
				if first := <-p.frames; first.Type != http2.FrameRSTStream {
					r.Errorf("got %v", first.FrameHeader)
				}
			})
		})
	}
}

func TestUploadTimeIsNotCounted(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call, f := newUpload()
		start := time.Now()
		call.Deadline = start.Add(100 * time.Millisecond)
		done := r.start(call)
		r.accept()
		time.Sleep(time.Second)
		close(f.pieces)
		r.wantErr(done, wire.ErrTimeout)
		if took := time.Since(start); took != 1100*time.Millisecond {
			r.Errorf("took %v", took)
		}
	})
}

func TestUploadGoesAgainAfterGoAway(t *testing.T) {
	for name, whole := range map[string]bool{"in the middle": false, "after its end": true} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				call, f := newUpload()
				f.trailers = wire.Fields{wire.NewField("Sum", "7")}
				rest := func() {
					f.pieces <- []byte("ef")
					close(f.pieces)
					synctest.Wait()
				}
				f.pieces <- []byte("ab")
				f.pieces <- []byte("cd")
				done := r.start(call)
				p := r.accept()
				if whole {
					rest()
				}
				p.WriteGoAway(0, http2.ErrCodeNo, nil)
				p = r.accept(window(1))
				if !whole {
					rest() // arrives while the copy is still being sent
				}
				p.WriteWindowUpdate(1, 100)
				synctest.Wait()
				var got string
				for len(p.frames) > 0 {
					f := <-p.frames
					if got += f.data; f.ends() {
						got += "+" + f.fields[0].Name
					}
				}
				if got != "abcdef+sum" {
					r.Errorf("the second endpoint got %q", got)
				}
				p.response(1, "ok")
				r.wantBody(done, "ok")
			})
		})
	}
}

func TestUploadTooLongToKeepIsNotSentAgain(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call, f := newUpload()
		f.pieces <- []byte(strings.Repeat("x", maxKept+1))
		done := r.start(call)
		r.accept().WriteRSTStream(1, http2.ErrCodeRefusedStream)
		r.wantErr(done, h2.ResetError(h2.CodeRefused))
		if call.Sent || len(r.dialed) > 0 {
			r.Errorf("sent %v, %d more dials", call.Sent, len(r.dialed))
		}
	})
}
