package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gw/gw/internal/replay"
)

type replayCommand struct {
	File     string        `arg:"" predictor:"file" help:"A dead-letter file. With --into, also a spool or a state folder that no gateway has."`
	Into     string        `predictor:"file" placeholder:"STATE_DIR" help:"Move the signals to the gateway that runs on this folder, each to its own route."`
	To       string        `placeholder:"URL" help:"Post the signals to a signal route, or to the sink itself. The file stays as it is."`
	Header   []string      `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"With --to: a header for every request; repeat for more."`
	Route    string        `placeholder:"NAME" help:"With --into: the route that gets all the signals. With --to: send only this route's."`
	From     int           `default:"1" placeholder:"LINE" help:"With --to: the line to start at, to go on after a replay that stopped."`
	Envelope bool          `help:"With --to: send each signal in the envelope it had, for a URL that is the sink itself."`
	Patience time.Duration `default:"5m" placeholder:"DURATION" help:"How long to wait for a full queue, or for one request with its waits after 429 and 503 (default: 5m)."`
}

// Validate is called by kong.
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
