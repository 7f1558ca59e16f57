package intake

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

var packers = map[string]func(string) []byte{"gzip": pack, "deflate": packZlib, "zstd": packZstd}

func packZlib(body string) []byte {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = w.Write([]byte(body))
	w.Close()
	return b.Bytes()
}

func packZstd(body string) []byte { return zstd.EncodeTo(nil, []byte(body)) }

func TestCutOrExtendedStreamIsRefused(t *testing.T) {
	for coding, packer := range packers {
		whole := packer("{}\n{}\n")
		for n := range whole {
			if got, err := new(Parser).Split(whole[:n], []byte(coding), &Rules{MaxUnpacked: 100, MaxSignal: 100}); err == nil {
				t.Errorf("%s: %d of %d bytes gave %q", coding, n, len(whole), got)
			}
		}
		for _, extra := range []string{"{", "{}", `{"more":"than a header"}`} {
			if got, err := new(Parser).Split(slices.Concat(whole, []byte(extra)), []byte(coding), &Rules{MaxUnpacked: 100, MaxSignal: 100}); err == nil {
				t.Errorf("%s: %s after the stream was passed over, and gave %q", coding, extra, got)
			}
		}
		if got, err := new(Parser).Split(whole, []byte(coding), &Rules{MaxUnpacked: 100, MaxSignal: 100}); len(got) != 2 {
			t.Errorf("%s after refusals: got %q, %v", coding, got, err)
		}
	}
}

func TestUnpackedSizeIsBounded(t *testing.T) {
	for coding, packer := range packers {
		for size, want := range map[int]error{100: nil, 101: ErrTooLarge, 4 << 20: ErrTooLarge} {
			body := packer("{}" + strings.Repeat(" ", size-2))
			if _, err := new(Parser).Split(body, []byte(coding), &Rules{MaxUnpacked: 100, MaxSignal: 100}); !errors.Is(err, want) {
				t.Errorf("%s of %d bytes: got %v, want %v", coding, size, err, want)
			}
		}
	}
}

func TestGzipOfSeveralMembersIsTakenWhole(t *testing.T) {
	long, short := pack(strings.Repeat("{}", 30_000)), pack("{}") // only the last one states its size
	for _, body := range [][]byte{slices.Concat(long, short), slices.Concat(short, long)} {
		if got, err := new(Parser).Split(body, nil, &Rules{MaxUnpacked: 60_002, MaxSignal: 2}); len(got) != 30_001 {
			t.Errorf("got %d signals, %v", len(got), err)
		}
	}
}

func TestBeaconInBase64(t *testing.T) {
	for body, want := range map[string]string{"eyJuIjoxfQ==": `[{"n":1}] <nil>`, "W3sibiI6MX0se31d": `[{"n":1} {}] <nil>`, "eyJuIjox!": "invalid base64"} {
		signals, err := new(Parser).Split([]byte(body), nil, &Rules{MaxUnpacked: 100, MaxSignal: 100})
		if got := fmt.Sprintf("%s %v", signals, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestZstdWindowIsBounded(t *testing.T) {
	for log, taken := range map[byte]bool{23: true, 24: false, 31: false} {
		frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3, 2<<3 | 1, 0, 0, '{', '}'}
		if _, err := new(Parser).Split(frame, []byte("zstd"), &Rules{MaxUnpacked: 100, MaxSignal: 100}); (err == nil) != taken {
			t.Errorf("a window of 2^%d bytes: %v", log, err)
		}
	}
}

func TestOnlyLargeBodiesWaitForATurnAndAllGiveItBack(t *testing.T) {
	rules := &Rules{MaxUnpacked: 1 << 20, MaxSignal: 1 << 20}
	split := func(body string) error {
		var p Parser
		defer p.Release()
		_, err := p.Split(packZstd(body), nil, rules)
		return err
	}
	large := strings.Repeat("{}", 50_000)
	for range cap(turns) {
		turns <- struct{}{}
	}
	done := make(chan error, 1)
	go func() { done <- split(large) }()
	if err := split("{}"); err != nil {
		t.Errorf("a small body: %v", err)
	}
	select {
	case err := <-done:
		t.Fatal("a large body passed with no turn", "; its error: ", err)
	case <-time.After(50 * time.Millisecond):
	}
	for range cap(turns) {
		<-turns
	}
	if err := <-done; err != nil {
		t.Errorf("a large body: %v", err)
	}
	if err := split(large + "x"); err == nil || len(turns) != 0 {
		t.Errorf("a malformed body: got %v, and %d turns are taken", err, len(turns))
	}
}
