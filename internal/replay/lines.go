package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/signal/deadletter"
)

const (
	maxLine = 256 << 20
	// maxNamed bounds the routes that an error lists, and the kinds of refusal that are shown.
	maxNamed = 100
)

// line is a line of a dead-letter file.
type line struct {
	number int
	offset int64
	text   []byte // without its line feed
}

func (l *line) trimmed() []byte { return bytes.TrimSpace(bytes.TrimPrefix(l.text, []byte("\ufeff"))) }

// lineReader passes over blank lines. Its line's text is valid until the next scan.
type lineReader struct {
	line
	scanner *bufio.Scanner
	read    int64 // bytes
	blanks  bool  // whether it has passed any
}

func readLines(from io.Reader) *lineReader {
	r := &lineReader{scanner: bufio.NewScanner(from)}
	r.scanner.Buffer(nil, maxLine)
	r.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, text, err := bufio.ScanLines(data, atEOF)
		if advance > 0 {
			text = bytes.TrimSuffix(data[:advance], []byte("\n"))
			r.line = line{r.number + 1, r.read, text}
			r.read += int64(advance)
		}
		return advance, text, err
	})
	return r
}

func (r *lineReader) scan() bool {
	for r.scanner.Scan() {
		if len(r.trimmed()) > 0 {
			return true
		}
		r.blanks = true
	}
	return false
}

// snapshot returns the whole writes that a file holds now.
func snapshot(file *os.File) (*io.SectionReader, error) {
	defer unlock(file)
	size, err := deadletter.Lock(file, unix.LOCK_SH)
	return io.NewSectionReader(file, 0, size), err
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) } // closing unlocks too

// routesOf returns the routes that a snapshot's letters name, sorted. It does not move the snapshot's offset.
func routesOf(ctx context.Context, from *io.SectionReader) (routes []string, err error) {
	lines := readLines(io.NewSectionReader(from.Outer()))
	for len(routes) < maxNamed && ctx.Err() == nil && lines.scan() {
		// The replay itself reports the lines that cannot be read.
		rec, err := parseRecord(lines.trimmed())
		if err == nil && !slices.Contains(routes, rec.Route) {
			routes = append(routes, rec.Route)
		}
	}
	slices.Sort(routes)
	return routes, cmp.Or(ctx.Err(), lines.scanner.Err())
}

// savePipe copies what a pipe gives to a file, in a temporary folder that the caller removes.
func savePipe(from string) (path string, err error) {
	pipe, err := os.Open(from)
	if err != nil {
		return "", err
	}
	defer pipe.Close()
	dir, err := os.MkdirTemp("", "gw-replay-")
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "letters.ndjson")
	file, err := os.Create(path)
	if err == nil {
		_, err = io.Copy(file, pipe)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return path, nil
}
