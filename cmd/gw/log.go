package main

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// writeTimeout is how long the process waits for a line of its own to be written.
const writeTimeout = time.Second

// logOutput takes JSON lines for out, which leads to standard error, and makes
// them readable if that is a terminal.
func logOutput(out io.Writer) io.Writer {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly}
	}
	return out
}

// timedWriter gives up on a write that blocks, as one to a full pipe does, and
// drops further lines for as long as that one lasts.
type timedWriter struct {
	out  io.Writer
	busy chan struct{}
}

func newTimedWriter(out io.Writer) timedWriter { return timedWriter{out, make(chan struct{}, 1)} }

// Write never fails, because zerolog follows an error with a blocking write.
func (w timedWriter) Write(line []byte) (int, error) {
	timeout := time.After(writeTimeout)
	select {
	case w.busy <- struct{}{}:
	case <-timeout:
		return len(line), nil
	}
	own, done := bytes.Clone(line), make(chan struct{})
	go func() {
		_, _ = w.out.Write(own)
		<-w.busy
		close(done)
	}()
	select {
	case <-done:
	case <-timeout:
	}
	return len(line), nil
}
