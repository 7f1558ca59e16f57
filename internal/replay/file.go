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
// replay that is killed repeats one list at most. tidy removes the blank lines.
type fileSource struct {
	*run
	file    *os.File
	folder  *os.File // locked, so that replays take turns
	lines   *lineReader
	last    []line // of the letters that next gave
	blanked bool
}

// lock opens the file once no other replay has its folder.
func (s *fileSource) lock(ctx context.Context, path string) error {
	path, err := filepath.EvalSymlinks(path)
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
			fmt.Fprintln(s.Progress, "waiting for another replay from", s.folder.Name())
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	s.file, err = os.OpenFile(path, os.O_RDWR, 0)
	return err
}

func (s *fileSource) place(index int) string { return fmt.Sprint(s.path, ":", s.last[index].number) }

func (s *fileSource) next() (letters []Letter, err error) {
	s.last = s.last[:0]
	for size := 0; len(letters) < listLetters && size < listBytes && s.lines.scan(); {
		found := s.lines.line
		rec, err := parseRecord(found.trimmed())
		if err != nil { // also for a newer format: the line stays as it is
			s.summary.Damaged++
			s.reportLine(found.number, err)
			continue
		}
		found.text = bytes.Clone(found.text)
		s.last = append(s.last, found)
		size += len(found.text)
		letters = append(letters, Letter{Route: rec.Route, Origin: rec.Origin, SenderID: rec.ID, Envelope: string(membersOf(rec.Envelope)), Signal: rec.Signal})
	}
	return letters, s.lines.scanner.Err()
}

func (s *fileSource) remove(index int) error {
	if _, err := deadletter.Lock(s.file, unix.LOCK_EX); err != nil {
		return err
	}
	defer unlock(s.file)
	taken := s.last[index]
	present := make([]byte, len(taken.text))
	_, err := s.file.ReadAt(present, taken.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !bytes.Equal(present, taken.text) { // another letter may stand there now
		return fmt.Errorf("%s was rewritten during the replay; run the command again", s.path)
	}
	s.blanked = true
	_, err = s.file.WriteAt(bytes.Repeat([]byte(" "), len(present)), taken.offset)
	return err
}

// tidy makes the removals last.
func (s *fileSource) tidy() error {
	if !s.blanked && !s.lines.blanks {
		return nil
	}
	if err := s.compact(); err != nil {
		fmt.Fprintf(s.Progress, "%s keeps a blank line for each letter that was taken: %v\n", s.path, err)
	}
	return s.file.Sync()
}

// compact removes the blank lines. If nothing else is left, it needs no room on the disk.
func (s *fileSource) compact() error {
	size, err := deadletter.Lock(s.file, unix.LOCK_EX)
	if err != nil {
		return err
	}
	lines := readLines(io.NewSectionReader(s.file, 0, size))
	if lines.scan() {
		return s.replaceWith(lines)
	}
	if err := lines.scanner.Err(); err != nil {
		return err
	}
	return s.file.Truncate(0)
}

// replaceWith puts a file in the place of this one, with the current line and all later ones that are not blank.
func (s *fileSource) replaceWith(lines *lineReader) error {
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
	for more := true; more; more = lines.scan() {
		_, _ = fmt.Fprintf(out, "%s\n", lines.text) // Flush returns the error
	}
	owner := info.Sys().(*syscall.Stat_t) // gw must be able to write to it after a replay by root
	err = errors.Join(lines.scanner.Err(), out.Flush(), rest.Chown(int(owner.Uid), int(owner.Gid)), rest.Chmod(info.Mode()), rest.Sync())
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
