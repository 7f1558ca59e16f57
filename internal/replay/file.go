package replay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/statedir"
)

// fileSource is a dead-letter file, up to the end that it had when it was opened.
// gw may append to it meanwhile. A letter that was taken is overwritten with spaces,
// which needs no room on the disk and makes a blank line for every reader. So a
// replay that is killed repeats one list at most. close removes the blank lines.
type fileSource struct {
	path     string
	file     *os.File
	folder   *os.File // locked, so that replays take turns; nil for a pipe, of which file is a copy
	size     int64
	progress io.Writer
	damaged  *int

	lines   *bufio.Scanner
	number  int   // of the last line read
	offset  int64 // of span
	span    []byte
	letters []lineOfSpan
	blanks  bool // whether the file has a blank line
}

// lineOfSpan is a line among those of the last letters.
type lineOfSpan struct{ number, from, to int }

func openFile(ctx context.Context, path string, progress io.Writer, damaged *int) (*fileSource, error) {
	s := &fileSource{path: path, progress: progress, damaged: damaged}
	err := s.open(ctx)
	if err == nil {
		s.size, err = snapshotSize(s.file)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.lines = scanLines(s.section())
	return s, nil
}

func (s *fileSource) open(ctx context.Context) error {
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		s.file, err = copyToTemp(s.path)
		return err
	}
	path, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return err
	}
	s.folder, err = os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	// The file's own lock would keep gw from writing letters for as long.
	for waits := 0; errors.Is(unix.Flock(int(s.folder.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); waits++ {
		if waits == 0 {
			fmt.Fprintln(s.progress, "waiting for another replay from", s.folder.Name())
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	s.file, err = os.OpenFile(path, os.O_RDWR, 0)
	return err
}

func (s *fileSource) section() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

func (s *fileSource) place(index int) string {
	return fmt.Sprintf("%s:%d", s.path, s.letters[index].number)
}

func (s *fileSource) next() (letters []Letter, err error) {
	s.letters = s.letters[:0]
	for len(letters) == 0 || len(letters) < listLetters && len(s.span) < listBytes {
		if len(letters) == 0 {
			s.offset, s.span = s.offset+int64(len(s.span)), s.span[:0]
		}
		if !s.lines.Scan() {
			return letters, s.lines.Err()
		}
		s.number++
		from := len(s.span)
		s.span = append(s.span, s.lines.Bytes()...)
		line := trimLine(s.lines.Bytes())
		if len(line) == 0 {
			s.blanks = true
			continue
		}
		rec, err := parseRecord(line)
		if err != nil { // also for a newer format: the line stays as it is
			*s.damaged++
			fmt.Fprintf(s.progress, "%s:%d: %v\n", s.path, s.number, err)
			continue
		}
		s.letters = append(s.letters, lineOfSpan{s.number, from, from + len(bytes.TrimSuffix(s.lines.Bytes(), []byte("\n")))})
		letters = append(letters, Letter{Route: rec.Route, Origin: rec.Origin, Envelope: string(membersOf(rec.Envelope)), Signal: rec.Signal})
	}
	return letters, nil
}

func (s *fileSource) remove(taken []bool) error {
	if _, err := deadletter.Lock(s.file, unix.LOCK_EX); err != nil {
		return err
	}
	defer unlock(s.file)
	present := make([]byte, len(s.span))
	_, err := s.file.ReadAt(present, s.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !bytes.Equal(present, s.span) { // other letters may stand there now
		return fmt.Errorf("%s was rewritten during the replay; run the command again", s.path)
	}
	for i, line := range s.letters[:len(taken)] {
		for at := line.from; taken[i] && at < line.to; at++ {
			s.span[at], s.blanks = ' ', true
		}
	}
	_, err = s.file.WriteAt(s.span, s.offset)
	return err
}

func (s *fileSource) close() (err error) {
	if s.blanks && s.folder != nil {
		if err := s.compact(); err != nil {
			fmt.Fprintf(s.progress, "%s keeps a blank line for each letter that was taken: %v\n", s.path, err)
		}
		err = s.file.Sync()
	}
	_, _ = s.file.Close(), s.folder.Close() // either may be nil, and the Sync has told of a failed write
	return err
}

// compact removes the blank lines. If nothing else is left, it needs no room on the disk.
func (s *fileSource) compact() error {
	size, err := deadletter.Lock(s.file, unix.LOCK_EX)
	if err != nil {
		return err
	}
	lines := scanLines(io.NewSectionReader(s.file, 0, size))
	for lines.Scan() {
		if len(trimLine(lines.Bytes())) > 0 {
			return s.replaceWith(lines)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return s.file.Truncate(0)
}

// replaceWith puts a file in the place of this one, with the current line and all later ones that are not blank.
func (s *fileSource) replaceWith(lines *bufio.Scanner) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	rest, err := os.CreateTemp(s.folder.Name(), ".gw-replay-")
	if err != nil {
		return err
	}
	defer os.Remove(rest.Name())
	defer rest.Close()
	out := bufio.NewWriter(rest)
	for more := true; more; more = lines.Scan() {
		if len(trimLine(lines.Bytes())) > 0 {
			_, _ = out.Write(lines.Bytes()) // Flush returns the error
		}
	}
	owner := info.Sys().(*syscall.Stat_t) // gw must be able to write to it after a replay by root
	err = errors.Join(lines.Err(), out.Flush(), rest.Chown(int(owner.Uid), int(owner.Gid)), rest.Chmod(info.Mode()), rest.Sync())
	switch {
	case err != nil:
		return err
	case deadletter.Replaced(s.file):
		return errors.New("it has been moved")
	}
	if err := os.Rename(rest.Name(), s.file.Name()); err != nil {
		return err
	}
	return statedir.Sync(s.folder.Name())
}

// snapshotSize returns a size that falls between two writes.
func snapshotSize(file *os.File) (int64, error) {
	defer unlock(file)
	return deadletter.Lock(file, unix.LOCK_SH)
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) } // closing unlocks too
