//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

func TestStreamsRunOut(t *testing.T) {
	var room atomic.Int64
	room.Store(1)
	scripted(t, Options{Size: 2, WaitRoom: &room}, func(r *rig) {
		var done []<-chan result
		for range 5 {
			done = append(done, r.start(get()))
		}
		first, second := r.accept(streamLimit(2)), r.accept(streamLimit(2)) // one dial at a time
		time.Sleep(lookEvery)
		if a, b := len(first.take(http2.FrameHeaders)), len(second.take(http2.FrameHeaders)); a != 2 || b != 2 || len(r.dialed) > 0 {
			r.Fatalf("%d and %d streams, %d more dials", a, b, len(r.dialed))
		}
		r.wantErr(r.start(get()), wire.ErrBusy)
		second.response(1, "third")
		r.wantBody(done[2], "third")
		second.response(second.request(), "fifth")
		r.wantBody(done[4], "fifth")
		if room.Load() != 1 {
			r.Errorf("room for %d is left", room.Load())
		}
	})
}

func TestLimitOfNoStreamsDialsNoMore(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		hasty := get()
		hasty.Deadline = time.Now().Add(sweepEvery)
		gaveUp, done := r.start(hasty), r.start(get())
		p := r.accept(streamLimit(0))
		r.wantErr(gaveUp, wire.ErrTimeout)
		if hasty.Sent || len(r.dialed) > 0 {
			r.Errorf("sent %v, %d more dials", hasty.Sent, len(r.dialed))
		}
		p.WriteSettings(streamLimit(1))
		p.response(p.request(), "ok")
		r.wantBody(done, "ok")
	})
}

func TestSignalsKeepTheirShare(t *testing.T) {
	scripted(t, Options{Size: 1}, func(r *rig) {
		batch := func() {
			call := get()
			call.Share = 2
			r.start(call)
		}
		batch()
		p := r.accept(streamLimit(5))
		p.response(p.request(), "")
		for range 5 {
			call := get()
			call.Deadline = time.Now().Add(time.Second)
			r.start(call)
		}
		commands := len(p.take(http2.FrameHeaders))
		batch()
		batch()
		if signals := len(p.take(http2.FrameHeaders)); commands != 3 || signals != 2 {
			r.Errorf("%d commands and %d batches", commands, signals)
		}
		time.Sleep(2 * time.Second)
	})
}

func TestFailedDialFailsItsWaitersOnce(t *testing.T) {
	refused, dials := errors.New("refused"), 0
	dial := func(context.Context) (net.Conn, error) {
		dials++
		time.Sleep(time.Millisecond)
		return nil, refused
	}
	scripted(t, Options{Dial: dial}, func(r *rig) {
		call := get()
		a, b := r.start(call), r.start(get())
		r.wantErr(a, refused)
		r.wantErr(b, refused)
		if dials != 1 || call.Sent {
			r.Errorf("%d dials, sent %v", dials, call.Sent)
		}
	})
}

func TestOtherProtocolsAreNamed(t *testing.T) {
	for greeting, want := range map[string]error{
		"HTTP/1.1 400 Bad Request\r\n\r\n": h2.ErrHTTP1,
		"SSH-2.0-server\r\n":               h2.ErrPreface,
		"\x15\x03\x01\x00\x02\x02\x46":     h2.ErrTLS,
		"":                                 errClosed,
	} {
		scripted(t, Options{}, func(r *rig) {
			call := get()
			done := r.start(call)
			p := r.listen()
			io.WriteString(p.nc, greeting)
			synctest.Wait()
			p.nc.Close()
			if r.wantErr(done, want); call.Sent {
				r.Error("sent")
			}
		})
	}
	scripted(t, Options{Connect: time.Second}, func(r *rig) {
		done := r.start(get())
		r.listen()
		r.wantErr(done, os.ErrDeadlineExceeded)
	})
}

func TestGoAwayMovesOnlyUnprocessedStreams(t *testing.T) {
	scripted(t, Options{Size: 2}, func(r *rig) {
		kept, moved := r.start(newCall("POST", "/", "a")), r.start(newCall("POST", "/", "b"))
		old := r.accept()
		old.WriteGoAway(h2.MaxUint31, http2.ErrCodeNo, nil)
		old.WriteGoAway(1, http2.ErrCodeNo, nil)
		next := r.accept()
		r.wantData(next, "b", true)
		next.response(1, "B")
		old.response(1, "A")
		r.wantBody(kept, "A")
		r.wantBody(moved, "B")
		r.wantConns(1)
	})
}

func TestRetiringConnectionKeepsItsPlace(t *testing.T) {
	scripted(t, Options{Size: 1}, func(r *rig) {
		kept := r.start(get())
		old := r.accept()
		old.WriteGoAway(1, http2.ErrCodeNo, nil)
		r.wantConns(1)
		waiting := r.start(get())
		r.wantConns(1)
		old.response(1, "A")
		r.wantBody(kept, "A")
		next := r.accept()
		next.response(next.request(), "B")
		r.wantBody(waiting, "B")
	})
}

func TestRefusalsAreBounded(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call := newCall("POST", "/", "a")
		done := r.start(call)
		var peers [2]*peer
		for i := range maxRefusals / costRefusal {
			if i < 2 {
				peers[i] = r.accept()
			}
			peers[i%2].WriteRSTStream(peers[i%2].request(), http2.ErrCodeRefusedStream)
		}
		if r.wantErr(done, h2.ResetError(h2.CodeRefused)); call.Sent {
			r.Error("sent")
		}
	})
}

func TestOnlyUnwrittenRequestsSurviveALostConnection(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call := newCall("POST", "/", "a")
		written := r.start(call)
		far := <-r.dialed
		far.Read(make([]byte, 4096))
		far.Write(h2.AppendFrame(nil, h2.FrameSettings, 0, 0, nil))
		far.Read(make([]byte, 4096))
		unwritten := r.start(newCall("POST", "/", "b"))
		far.Close()
		if r.wantErr(written, errClosed); !call.Sent {
			r.Error("a written request is not marked as sent")
		}
		p := r.accept()
		r.wantData(p, "b", true)
		p.response(1, "ok")
		r.wantBody(unwritten, "ok")
	})
}

func TestStreamIDsRunOut(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		r.start(get())
		p := r.accept()
		p.response(p.request(), "")
		r.client.mu.Lock()
		r.client.shared[0].LastStream = h2.MaxUint31 - 2
		r.client.mu.Unlock()
		last, next := r.start(get()), r.start(get())
		p.response(p.request(), "last")
		r.accept().response(1, "next")
		r.wantBody(last, "last")
		r.wantBody(next, "next")
		r.wantConns(1)
	})
}

func TestConnectionsAgeAndIdleOut(t *testing.T) {
	scripted(t, Options{TTL: time.Second, Idle: 500 * time.Millisecond}, func(r *rig) {
		long := r.start(get())
		old := r.accept()
		time.Sleep(790 * time.Millisecond)
		r.start(get())
		old.response(3, "")
		time.Sleep(220 * time.Millisecond)
		r.start(get())
		r.accept().response(1, "")
		r.wantConns(2)
		old.response(1, "whole")
		r.wantBody(long, "whole")
		old.next(http2.FrameGoAway)
		time.Sleep(490 * time.Millisecond)
		r.wantConns(1)
		time.Sleep(10*time.Millisecond + sweepEvery)
		r.wantConns(0)
	})
}

func TestPingFindsADeadConnection(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		stuck := r.start(get())
		p := r.accept()
		time.Sleep(pingAfter + retireAfter + time.Second)
		p.next(http2.FramePing)
		next := r.start(get())
		r.accept().response(1, "ok")
		r.wantBody(next, "ok")
		r.wantErr(stuck, errDead)
	})
}

func TestPingsAreAcknowledgedAndRare(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		done := r.start(get())
		p := r.accept()
		p.WritePing(false, [8]byte([]byte("12345678")))
		if f := p.next(http2.FramePing); f.data != "12345678" || !f.Flags.Has(http2.FlagPingAck) {
			r.Errorf("got %+v", f)
		}
		pings := 0
		for range 6 * 60 {
			time.Sleep(time.Second)
			for range p.take(http2.FramePing) {
				pings++
				p.WritePing(true, [8]byte{})
			}
		}
		p.response(1, "late")
		if r.wantBody(done, "late"); pings != 2 {
			r.Errorf("%d PINGs in 6 minutes", pings)
		}
	})
}

func TestCloseAndAdopt(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		adopt := func() net.Conn {
			near, far := net.Pipe()
			socket := new(netloop.Socket)
			socket.Open(near, nil)
			r.client.adopt(socket)
			return far
		}
		r.dialed <- adopt()
		if _, err := adopt().Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			r.Errorf("a spare connection reads %v", err)
		}
		busy := r.start(get())
		p := r.accept()
		r.client.Close()
		r.wantConns(1)
		p.response(1, "whole")
		r.wantBody(busy, "whole")
		r.wantConns(0)

		later := r.start(get())
		r.accept().response(1, "later")
		r.wantBody(later, "later")
		r.wantConns(0)
	})
}

func TestViolationsEndTheConnection(t *testing.T) {
	open := func(p *peer) { p.WriteRawFrame(http2.FrameHeaders, 0, 1, nil) }
	for name, tc := range map[string]struct {
		send func(*peer)
		want *h2.Violation
	}{
		"large frame":    {func(p *peer) { p.WriteData(1, false, make([]byte, h2.MaxFrame+1)) }, h2.ErrFrameSize},
		"idle stream":    {func(p *peer) { p.WriteData(3, false, nil) }, h2.ErrFrameStream},
		"push":           {func(p *peer) { p.WritePushPromise(http2.PushPromiseParam{StreamID: 1, PromiseID: 2}) }, h2.ErrPush},
		"bad index":      {func(p *peer) { p.WriteRawFrame(http2.FrameHeaders, h2.FlagEndHeaders, 1, []byte{0xfe}) }, h2.ErrHPACK},
		"stray fragment": {func(p *peer) { p.WriteContinuation(1, true, nil) }, h2.ErrContinuation},
		"broken block":   {func(p *peer) { open(p); p.WriteData(1, false, nil) }, h2.ErrContinuation},
		"large window":   {func(p *peer) { p.WriteWindowUpdate(0, h2.MaxUint31) }, h2.ErrWindow},
		"no increment":   {func(p *peer) { p.WriteWindowUpdate(0, 0) }, h2.ErrIncrement},
		"small frames":   {func(p *peer) { p.WriteSettings(http2.Setting{ID: http2.SettingMaxFrameSize, Val: 1}) }, h2.ErrSetting},
		"endless block": {func(p *peer) {
			open(p)
			for range http2Config.Blocks.Packed / h2.MaxFrame {
				p.WriteContinuation(1, false, make([]byte, h2.MaxFrame))
			}
		}, h2.ErrEndlessBlock},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				done := r.start(get())
				p := r.accept()
				p.request()
				tc.send(p)
				r.wantErr(done, tc.want)
				if f := p.next(http2.FrameGoAway); f.value != uint32(tc.want.Code) {
					r.Errorf("GOAWAY with code %d", f.value)
				}
				r.wantConns(0)
			})
		})
	}
}

func TestEndpointThatNeverReadsIsDropped(t *testing.T) {
	for want, pause := range map[error]time.Duration{h2.ErrOverheadFlood: 0, errNotReading: time.Second} {
		scripted(t, Options{}, func(r *rig) {
			done := r.start(get())
			far := <-r.dialed
			defer far.Close()
			far.Read(make([]byte, 4096))
			far.Write(h2.AppendFrame(nil, h2.FrameSettings, 0, 0, nil))
			far.Read(make([]byte, 4096))
			for err := error(nil); err == nil; time.Sleep(pause) {
				_, err = far.Write(h2.AppendWords(nil, h2.FramePing, 0, 0, 0))
			}
			r.wantErr(done, want)
		})
	}
}
