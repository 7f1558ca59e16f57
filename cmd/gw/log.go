package main

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// logOutput takes JSON lines for standard error, and makes them readable if that is a terminal.
func logOutput() io.Writer {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return os.Stderr
	}
	return console{zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly}}
}

// console takes many lines in one write, where a ConsoleWriter reads only the first.
type console struct {
	zerolog.ConsoleWriter
}

func (c console) Write(p []byte) (n int, err error) {
	for line := range bytes.Lines(p) {
		if _, err := c.ConsoleWriter.Write(line); err != nil {
			return n, err
		}
		n += len(line)
	}
	return n, nil
}
