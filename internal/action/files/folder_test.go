package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// writeFile makes a folder with one file.
func writeFile(t *testing.T, name, data string, date time.Time) *Folder {
	folder := NewFolder(t.TempDir(), NewPrivate(nil))
	t.Cleanup(folder.Forget)
	replaceFile(t, folder, name, data, date)
	return folder
}

func replaceFile(t *testing.T, folder *Folder, name, data string, date time.Time) {
	path := filepath.Join(folder.dir, name)
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, date, date); err != nil {
		t.Fatal(err)
	}
	folder.Forget()
}

// get returns the status and body as one text, and the fields. headers are joined by |.
func get(t *testing.T, folder *Folder, name, headers string) (string, map[string]string) {
	req := &wire.Request{Method: []byte("GET")}
	for line := range strings.SplitSeq(headers, "|") {
		name, value, _ := strings.Cut(line, ": ")
		req.Fields = append(req.Fields, wire.NewField(name, value))
	}
	file, err := folder.Find([]byte("/" + name))
	if err != nil {
		t.Fatal(err)
	}
	resp, fields := file.Respond(req), map[string]string{}
	defer resp.Body.Close()
	for _, f := range resp.Fields {
		fields[string(f.Name)] = string(f.Value)
	}
	body, _ := resp.Body.Next()
	return strings.TrimSpace(fmt.Sprintf("%d %s %s", resp.Status, body, fields["Content-Range"])), fields
}

func TestConditionsAndRanges(t *testing.T) {
	folder := writeFile(t, "a.txt", "0123", time.Unix(1700000000, 5e8))
	_, fields := get(t, folder, "a.txt", "")
	fill := strings.NewReplacer("TAG", fields["Etag"], "DATE", fields["Last-Modified"], "EARLIER", "Tue, 14 Nov 2023 22:13:19 GMT", "LATER", "Wed Nov 15 00:00:00 2023")
	const whole, part = "200 0123", "206 23 bytes 2-3/4"
	for headers, want := range map[string]string{
		`If-Match: "a", TAG`: whole, "If-Match: *": whole, `If-Match: "a"|If-Match: TAG`: whole, "If-Match: W/TAG": "412", `If-Match: "a"|If-None-Match: TAG`: "412",
		"If-Unmodified-Since: DATE": whole, "If-Unmodified-Since: EARLIER": "412", "If-Unmodified-Since: x": whole, "If-Match: TAG|If-Unmodified-Since: EARLIER": whole,
		"If-None-Match: W/TAG": "304", "If-None-Match: *": "304", `If-None-Match: "a"|If-Modified-Since: DATE`: whole, "If-None-Match: TAG|Range: bytes=2-": "304",
		"If-Modified-Since: DATE": "304", "If-Modified-Since: LATER": "304", "If-Modified-Since: EARLIER": whole, "If-Modified-Since: DATE|If-Modified-Since: DATE": whole,
		"Range: bytes=2-|If-Range: TAG": part, "Range: bytes=2-|If-Range: DATE": part, "Range: bytes=2-|If-Range: W/TAG": whole, "Range: bytes=2-|If-Range: LATER": whole,
		"Range: bytes=2-|If-Unmodified-Since: DATE": part, "Range: bytes=-2": part, "Range: Bytes=2-99999999999999999999": part, "Range: bytes=-9": "206 0123 bytes 0-3/4",
		"Range: bytes=4-": "416  bytes */4", "Range: bytes=-0": "416  bytes */4", "Range: bytes=3-2": whole, "Range: bytes=0-0,2-3": whole, "Range: lines=1-": whole,
	} {
		if got, _ := get(t, folder, "a.txt", fill.Replace(headers)); got != want {
			t.Errorf("%s: got %q, want %q", headers, got, want)
		}
	}
}

func TestTagChangesWithAFileOfTheSameSizeAndDate(t *testing.T) {
	for _, size := range []int{1, maxInMemory + 1} {
		old, date := strings.Repeat("a", size), time.Unix(1, 0)
		folder := writeFile(t, "a", old, date)
		_, before := get(t, folder, "a", "")
		_, replica := get(t, writeFile(t, "a", old, time.Now()), "a", "")
		replaceFile(t, folder, "a", strings.Repeat("b", size), date)
		got, after := get(t, folder, "a", "Range: bytes=0-0|If-Unmodified-Since: Thu, 01 Jan 1970 00:00:01 GMT|If-Modified-Since: Thu, 01 Jan 1970 00:00:01 GMT")
		if before["Etag"] == after["Etag"] || before["Etag"] != replica["Etag"] || after["Last-Modified"] != "" || !strings.HasPrefix(got, "200 b") {
			t.Errorf("%d bytes: before %v, on a replica %v, after %.10q %v", size, before, replica, got, after)
		}
	}
}

func TestTagOfAHugeFileChangesWithItsStamp(t *testing.T) {
	first, _ := new(tags).of(&content{stamp: stamp{size: maxHashed + 1, changed: 1}}, time.Now())
	second, _ := new(tags).of(&content{stamp: stamp{size: maxHashed + 1, changed: 2}}, time.Now())
	if string(first) == string(second) {
		t.Errorf("both have the tag %s", first)
	}
}

func TestTypesAreTheSameOnEveryMachine(t *testing.T) {
	for name, want := range map[string]string{
		"a.WOFF2": "font/woff2", "a.cjs": "text/javascript; charset=utf-8", "a.webmanifest": "application/manifest+json", "README": "text/plain; charset=utf-8",
	} {
		if _, fields := get(t, writeFile(t, name, "{}", time.Now()), name, ""); fields["Content-Type"] != want {
			t.Errorf("%s: got %q, want %q", name, fields["Content-Type"], want)
		}
	}
}

func TestDateGivesNoPartOfOtherBytes(t *testing.T) {
	date := time.Unix(1700000000, 0)
	folder := writeFile(t, "a.txt", "0123", date)
	if got, _ := get(t, folder, "a.txt", "Range: bytes=2-|If-Unmodified-Since: Wed, 15 Nov 2023 00:00:00 GMT"); got != "200 0123" {
		t.Errorf("after a rollback to an older file: got %q", got)
	}
	replaceFile(t, folder, "a.txt.gz", "gzip", date)
	_, encoded := get(t, folder, "a.txt", "Accept-Encoding: gzip")
	for _, name := range []string{"If-Range", "If-Unmodified-Since"} {
		if got, _ := get(t, folder, "a.txt", "Accept-Encoding: gzip|Range: bytes=2-|"+name+": "+encoded["Last-Modified"]); got != "200 0123" {
			t.Errorf("%s after the start of a compressed copy: got %q", name, got)
		}
	}
}

func TestFileThatIsOverwrittenIsNotJoinedToItsFormerBytes(t *testing.T) {
	const size = 2 * PieceSize
	folder := writeFile(t, "a", strings.Repeat("a", size), time.Unix(1700000000, 0))
	_, before := get(t, folder, "a", "")
	file, err := folder.Find([]byte("/a"))
	if err != nil {
		t.Fatal(err)
	}
	body := file.Respond(&wire.Request{Method: []byte("GET")}).Body
	defer body.Close()
	if _, err := body.Next(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder.dir, "a"), []byte(strings.Repeat("b", size)), 0o600); err != nil {
		t.Fatal(err)
	}
	if piece, err := body.Next(); err == nil {
		t.Errorf("the download under way ends in %.5q", piece)
	}
	if got, _ := get(t, folder, "a", "Range: bytes=9-9|If-Range: "+before["Etag"]); !strings.HasPrefix(got, "200 b") {
		t.Errorf("the resumed download: got %.20q", got)
	}
}

func TestDownloadOutlastsARenameOverItsFile(t *testing.T) {
	folder := writeFile(t, "a", strings.Repeat("a", PieceSize), time.Unix(1700000000, 0))
	file, err := folder.Find([]byte("/a"))
	if err != nil {
		t.Fatal(err)
	}
	body := file.Respond(&wire.Request{Method: []byte("GET")}).Body
	defer body.Close()
	replaceFile(t, folder, "b", "b", time.Now())
	if err := os.Rename(filepath.Join(folder.dir, "b"), filepath.Join(folder.dir, "a")); err != nil {
		t.Fatal(err)
	}
	if piece, err := body.Next(); err != nil || len(piece) != PieceSize {
		t.Errorf("got %d bytes and %v", len(piece), err)
	}
}
