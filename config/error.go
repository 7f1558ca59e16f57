package config

import (
	"fmt"
	"strings"
)

// Error is one fault in a config.
type Error struct {
	// File and Line say where the fault is, when that is known.
	File string
	Line int
	// Key is the faulty key, such as pools.app.transport.call or routes[2].pool.
	Key string
	// Cause says what is wrong.
	Cause string
}

// Error gives the fault as file:line: key: cause, without the parts that are unknown.
func (e Error) Error() string {
	text := e.Cause
	if e.Key != "" {
		text = e.Key + ": " + text
	}
	switch {
	case e.File == "":
		return text
	case e.Line == 0:
		return e.File + ": " + text
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, text)
}

// Errors is every fault found in a config.
type Errors []Error

// Error gives one fault on each line.
func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i := range e {
		lines[i] = e[i].Error()
	}
	return strings.Join(lines, "\n")
}
