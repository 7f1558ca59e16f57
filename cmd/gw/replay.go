package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gw/gw/internal/replay"
)

type replayCommand struct {
	File, Into, To, Route string
	Header                []string
	From                  int
	Envelope              bool
	Patience              time.Duration
}

func (c *replayCommand) declare(line *commandLine) {
	line.describe("replay", "Send the signals in a dead-letter file, or in a spool that no gateway has.")
	line.argument(&c.File, "file", "A dead-letter file. With --into, also a spool or a state folder that no gateway has.")
	line.ValidArgsFunction = completeFiles
	line.text(&c.Into, "into", "STATE_DIR", "Move the signals to the gateway that runs on this folder, each to its own route.")
	line.text(&c.To, "to", "URL", "Post the signals to a signal route, or to the sink itself. The file stays as it is.")
	line.headerFlag(&c.Header, "With --to: a header for every request; repeat for more.")
	line.text(&c.Route, "route", "NAME", "With --into: the route that gets all the signals. With --to: send only this route's.")
	line.Flags().IntVar(&c.From, "from", 1, "With --to: the line to start at, to go on after a replay that stopped.")
	line.takes("from", "LINE")
	line.Flags().BoolVar(&c.Envelope, "envelope", false, "With --to: send each signal in the envelope it had, for a URL that is the sink itself.")
	line.Flags().DurationVar(&c.Patience, "patience", 5*time.Minute, "How long to wait for a full queue, or for one request with its waits after 429 and 503 (default: 5m).")
	line.takes("patience", "DURATION")
}

// Validate implements validator.
func (c *replayCommand) Validate() error {
	switch {
	case (c.Into == "") == (c.To == ""):
		return errors.New("give either --into STATE_DIR or --to URL")
	case c.Into != "" && (len(c.Header) > 0 || c.From != 1 || c.Envelope):
		return errors.New("--header, --from and --envelope are for --to; --into needs none of them")
	case c.From < 1 || c.Patience <= 0:
		return errors.New("--from and --patience must be more than 0")
	}
	return nil
}

func (c *replayCommand) Run() error {
	headers, err := parseHeaders(c.Header)
	if err != nil {
		return err
	}
	send, target := replay.Post, c.To
	if c.Into != "" {
		send, target = replay.Into, c.Into
	}
	summary, err := send(stopContext(), c.File, target, replay.Options{
		Headers: headers, Route: c.Route, From: c.From, Envelope: c.Envelope, Patience: c.Patience, Progress: os.Stderr,
	})
	if err == nil || summary != (replay.Summary{Next: summary.Next}) {
		fmt.Println(summary)
	}
	return err
}
