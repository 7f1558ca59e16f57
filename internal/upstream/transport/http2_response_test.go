//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

func TestRequestIsTranslatedExactly(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		long := strings.Repeat("v", 40_000)
		call := newCall("POST", "/a%2fb?c", "hello",
			"X-Mixed", "Case", "Cookie", "a=1;b=2; c", "Authorization", "secret", "x-mixed", "", "X-Long", long)
		call.Request.WantsTrailers = true
		r.start(call)
		p := r.accept(http2.Setting{ID: http2.SettingHeaderTableSize, Val: 0})
		var got string
		for _, f := range p.next(http2.FrameHeaders).fields {
			got += fmt.Sprintf("%s=%s%s|", f.Name, strings.Replace(f.Value, long, "LONG", 1), map[bool]string{true: "!"}[f.Sensitive])
		}
		const want = ":method=POST|:scheme=http|:path=/a%2fb?c|:authority=app.test|x-mixed=Case|" +
			"cookie=a=1;b=2; c!|authorization=secret!|x-mixed=|x-long=LONG|content-length=5|te=trailers|"
		if body, ended := p.body(); got != want || body != "hello" || !ended {
			r.Errorf("got %s with body %q, ended %v", got, body, ended)
		}

		r.start(newCall("PUT", "/", "abc", "Content-Length", "3", "X", "y"))
		if f := p.next(http2.FrameHeaders).fields; len(f) != 6 || f[4].Name != "content-length" {
			r.Errorf("content-length lost its place: %v", f)
		}
		r.start(get())
		if f := p.next(http2.FrameHeaders); len(f.fields) != 4 || !f.ends() {
			r.Errorf("a GET is %+v", f)
		}
	})
}

func TestRequestsThatCannotGoAreNotSent(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		large := newCall("GET", "/", "", "X", strings.Repeat("v", 1000))
		done := r.start(large)
		p := r.accept(http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: 1000})
		r.wantErr(done, ErrRequestHead)
		if large.Sent || len(p.take(http2.FrameHeaders)) > 0 {
			r.Error("a request was sent")
		}
	})
}

// play sends the steps of a response: "H" and "D" begin a block and data, "h"
// and "d" do so and end the stream, "R" resets it and "X" drops the connection.
func play(p *peer, id uint32, steps []string) {
	for _, step := range steps {
		switch rest := step[1:]; step[0] {
		case 'H', 'h':
			p.head(id, step[0] == 'h', strings.Split(rest, "|")...)
		case 'D', 'd':
			p.WriteDataPadded(id, step[0] == 'd', []byte(rest), make([]byte, 3))
		case 'R':
			p.WriteRSTStream(id, http2.ErrCodeNo)
		case 'X':
			p.nc.Close()
		}
		synctest.Wait()
	}
}

func TestResponses(t *testing.T) {
	const ok, two = ":status|200", ":status|200|content-length|2"
	big := strings.Repeat("v", 100<<10)
	for name, tc := range map[string]struct {
		method string
		steps  []string
		want   result
	}{
		"length":          {"GET", []string{"H" + two, "Da", "db"}, result{200, 2, "content-length=2;", "", "ab", nil}},
		"repeated length": {"GET", []string{"H" + two + "|content-length|2", "dab"}, result{200, 2, "content-length=2;", "", "ab", nil}},
		"trailers":        {"GET", []string{"H" + ok, "Da", "D", "hx|1"}, result{200, -1, "", "x=1;", "a", nil}},
		"trailers only":   {"POST", []string{"h" + ok + "|grpc-status|5"}, result{200, 0, "grpc-status=5;", "", "", nil}},
		"unfit trailers":  {"GET", []string{"H" + ok, "Da", "hhost|b|content-length|x|te|trailers|x-forwarded-for|c|x|1"}, result{200, -1, "", "x=1;", "a", nil}},
		"empty, trailers": {"GET", []string{"H" + ok + "|content-length|0", "hx|1"}, result{200, -1, "", "x=1;", "", nil}},
		"empty":           {"GET", []string{"H" + ok + "|content-length|0", "d"}, result{200, 0, "content-length=0;", "", "", nil}},
		"204":             {"GET", []string{"h:status|204|content-length|2"}, result{204, 0, "", "", "", nil}},
		"HEAD":            {"HEAD", []string{"H" + two, "d"}, result{200, 0, "content-length=2;", "", "", nil}},
		"304":             {"GET", []string{"h:status|304|content-length|2"}, result{304, 0, "content-length=2;", "", "", nil}},
		"spaces":          {"GET", []string{"h" + ok + "|x| a b\t"}, result{200, 0, "x=a b;", "", "", nil}},
		"large head":      {"GET", []string{"h" + ok + "|x|" + big}, result{200, 0, "x=" + big + ";", "", "", nil}},
		"reset after end": {"GET", []string{"H" + ok, "da", "R"}, result{200, -1, "", "", "a", nil}},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				done := r.start(newCall(tc.method, "/", ""))
				p := r.accept()
				play(p, p.request(), tc.steps)
				if got := <-done; got != tc.want {
					r.Errorf("got %.200v, want %.200v", got, tc.want)
				}
			})
		})
	}
}

func TestBadResponsesFailOnlyTheirStream(t *testing.T) {
	const ok, two = ":status|200", ":status|200|content-length|2"
	for name, tc := range map[string]struct {
		steps []string
		want  error
	}{
		"upper case":        {[]string{"h" + ok + "|X|1"}, h2.ErrName},
		"space in name":     {[]string{"h" + ok + "|a b|1"}, h2.ErrName},
		"empty name":        {[]string{"h" + ok + "||1"}, h2.ErrName},
		"line break":        {[]string{"h" + ok + "|x|1\r\ny: 2"}, h2.ErrValue},
		"connection":        {[]string{"h" + ok + "|connection|close"}, h2.ErrHopByHop},
		"chunked":           {[]string{"H" + ok + "|transfer-encoding|chunked"}, h2.ErrHopByHop},
		"no status":         {[]string{"hx|1"}, errStatus},
		"long status":       {[]string{"h:status|0200"}, errStatus},
		"101":               {[]string{"H:status|101"}, errStatus},
		"two statuses":      {[]string{"h" + ok + "|" + ok}, h2.ErrPseudo},
		"late status":       {[]string{"hx|1|" + ok}, h2.ErrPseudo},
		"request pseudo":    {[]string{"h:path|/"}, h2.ErrPseudo},
		"status in trailer": {[]string{"H" + ok, "h" + ok}, h2.ErrPseudo},
		"bad trailer":       {[]string{"H" + ok, "hx|\x00"}, h2.ErrValue},
		"open trailers":     {[]string{"H" + ok, "Hx|1"}, h2.ErrOrder},
		"data first":        {[]string{"da"}, h2.ErrOrder},
		"final 1xx":         {[]string{"h:status|103"}, h2.ErrOrder},
		"two lengths":       {[]string{"H" + two + "|content-length|3"}, h2.ErrContentLength},
		"signed length":     {[]string{"H" + ok + "|content-length|+2"}, h2.ErrContentLength},
		"no body":           {[]string{"h" + two}, h2.ErrLength},
		"short":             {[]string{"H" + two, "da"}, h2.ErrLength},
		"short by trailers": {[]string{"H" + two, "Da", "hx|1"}, h2.ErrLength},
		"long":              {[]string{"H" + two, "Da", "dbc"}, h2.ErrLength},
		"body after 204":    {[]string{"H:status|204", "da"}, h2.ErrLength},
		"reset":             {[]string{"H" + ok, "Da", "R"}, h2.ResetError(0)},
		"too many lines":    {[]string{"h" + ok + strings.Repeat("|x|1", 1025)}, errHeadSize},
		"head too large":    {[]string{"h" + ok + "|x|" + strings.Repeat("v", 129<<10) + "|late|entry"}, errHeadSize},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				call := get()
				bad, good := r.start(call), r.start(get())
				p := r.accept()
				play(p, 1, tc.steps)
				if got := <-bad; !errors.Is(got.err, tc.want) || len(got.body) > 2 || !call.Sent {
					r.Errorf("got %+v, sent %v, want %v", got, call.Sent, tc.want)
				}
				play(p, 3, []string{"H" + ok + "|late|entry", "dfine"})
				r.wantBody(good, "fine")
			})
		})
	}
}

func TestCutBodyIsNotEOF(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		done := r.start(get())
		play(r.accept(), 1, []string{"H:status|200", "Dpart", "X"})
		if got := <-done; got.body != "part" || !errors.Is(got.err, errClosed) || errors.Is(got.err, io.EOF) {
			r.Errorf("got %+v", got)
		}
	})
}

type caller struct{ interims string }

func (*caller) HasDescriptor() bool        { return true }
func (c *caller) Interim(r *wire.Response) { c.interims += fmt.Sprint(r.Status, " ", show(r.Fields)) }

func TestInterimResponsesArePassedOn(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call, who := get(), &caller{}
		call.Client = who
		done := r.start(call)
		play(r.accept(), 1, []string{"H:status|100", "H:status|103|link|a|content-length|1", "H:status|103|link|b", "h:status|200|x|y"})
		if got := <-done; got.fields != "x=y;" || who.interims != "100 103 link=a;103 link=b;" {
			r.Errorf("got %+v after %q", got, who.interims)
		}
	})
}

func TestLimitOnInterimResponses(t *testing.T) {
	for n, want := range map[int]error{wire.MaxInterims: nil, wire.MaxInterims + 1: errInterims} {
		for _, burst := range []int{1, n} {
			scripted(t, Options{}, func(r *rig) {
				done := r.start(get())
				p := r.accept()
				interim := h2.AppendBlock(nil, 0, p.request(), []byte("\x08\x03103"))
				for range n / burst {
					p.nc.Write([]byte(strings.Repeat(string(interim), burst)))
					synctest.Wait()
				}
				p.response(1, "")
				r.wantErr(done, want)
			})
		}
	}
}

func TestEmptyResponseThatIsResetHasNoHead(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		done := r.start(get())
		play(r.accept(), 1, []string{"H:status|200|content-length|0", "R"})
		if got := <-done; got != (result{err: h2.ResetError(0)}) {
			r.Errorf("got %+v", got)
		}
	})
}

func TestSmallResponseIsReadyWithItsHead(t *testing.T) {
	scripted(t, Options{}, func(r *rig) {
		call, who := get(), &caller{}
		call.Client = who
		done := r.startUntilHead(call)
		p := r.accept()
		both := h2.AppendBlock(nil, 0, p.request(), append([]byte{0x88, 0x0f, 31 - 15, 1}, 'x'))
		p.nc.Write(h2.AppendFrame(both, h2.FrameData, h2.FlagEndStream, 1, []byte("hi")))
		if err := <-done; err != nil {
			r.Fatal(err)
		}
		if !call.Response.Body.Ready() || !call.Response.Fields.Has(wire.ContentType) {
			r.Errorf("not ready, or no kind in %v", call.Response.Fields)
		}
		finish(call)
		if frames := len(p.frames); frames > 0 {
			r.Errorf("the response cost %d more frames", frames)
		}
	})
}

func TestWaitsEndInTimeAndCancelTheStream(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		set      func(*Call)
		head     bool
		want     error
		from, to time.Duration
	}{
		"short deadline": {func(c *Call) { c.Deadline = time.Now().Add(30 * ms) }, false, wire.ErrTimeout, 30 * ms, 31 * ms},
		"long deadline":  {func(c *Call) { c.Deadline = time.Now().Add(777 * ms) }, false, wire.ErrTimeout, 777 * ms, 778 * ms},
		"silence":        {func(c *Call) { c.Silence = 410 * ms }, true, wire.ErrTimeout, 410 * ms, 411 * ms},
		"gone in head":   {func(c *Call) { time.AfterFunc(300*ms, func() { c.Task.Abort(task.ClientLeft) }) }, false, task.ClientLeft, 300 * ms, 300 * ms},
		"gone in body":   {func(c *Call) { time.AfterFunc(300*ms, func() { c.Task.Abort(task.ClientLeft) }) }, true, task.ClientLeft, 300 * ms, 300 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(r *rig) {
				call, start := get(), time.Now()
				tc.set(call)
				done := r.start(call)
				p := r.accept()
				if tc.head {
					p.head(1, false, ":status", "200")
				}
				r.wantErr(done, tc.want)
				if took := time.Since(start); took < tc.from || took > tc.to || !call.Sent {
					r.Errorf("took %v, sent %v", took, call.Sent)
				}
				if f := p.next(http2.FrameRSTStream); f.value != uint32(h2.CodeCancel) {
					r.Errorf("reset with %d", f.value)
				}
				// A late response still feeds the table that the next one uses.
				done = r.start(get())
				p.head(1, true, ":status", "200", "x", "y")
				p.head(3, true, ":status", "200", "x", "y")
				if got := <-done; got.fields != "x=y;" {
					r.Errorf("the next response is %+v", got)
				}
			})
		})
	}
}

func TestLastPieceOfALengthWaitsForTheEnd(t *testing.T) {
	for last, want := range map[string]string{"d": "ab", "hx|y": "ab", "R": "a", "X": "a", "dc": "a"} {
		scripted(t, Options{}, func(r *rig) {
			done := r.start(get())
			p := r.accept()
			play(p, p.request(), []string{"H:status|200|content-length|2", "Da", "Db", last})
			if got := <-done; got.body != want {
				r.Errorf("after %q: body %q, want %q", last, got.body, want)
			}
		})
	}
}
