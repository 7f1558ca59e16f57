// Command bench measures gw beside other proxies. It starts and stops
// everything itself, on loopback. README.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const usage = `Usage: go run ./bench [race|compare|tune|soak|render] [flags] [files to render]

  race     gw beside its peers (the default)
  compare  two commits or binaries of gw
  tune     cost against memory over batch and buffer sizes
  soak     mixed traffic with reloads and endpoint faults
  render   tables and charts from the JSON files of earlier runs

`

// options are the flags of every mode.
type options struct {
	scenarios, contestants string
	rounds                 int
	duration               time.Duration
	quick                  bool
	gw, base, rev          string
	json, out, profile     string
	files                  []string // to render
}

// mode is a way to use the suite, with its defaults.
type mode struct {
	run       func(*rig) error
	scenarios string
	rounds    int
	duration  time.Duration
}

var modes = map[string]mode{
	"race":    {race, "targets", 3, 2 * time.Second},
	"compare": {compare, "headline", 5, 3 * time.Second},
	"tune":    {tune, "all", 1, 2 * time.Second},
	"soak":    {soak, "", 1, 10 * time.Minute},
	"render":  {nil, "", 1, time.Second},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 5 && args[0] == producerArgument {
		return serveProducer(args[1], args[2], args[3], args[4] == "true")
	}
	m, o, err := parseArgs(args)
	if err != nil {
		return err
	}
	if m.run == nil {
		rep, err := readReports(o.files)
		if err != nil {
			return err
		}
		return rep.publish(o.out)
	}
	r, err := newRig(ctx, o)
	if err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	return errors.Join(m.run(r), r.report.publish(o.out))
}

func parseArgs(args []string) (m mode, o options, err error) {
	name := "race"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	m, ok := modes[name]
	if !ok {
		return m, o, fmt.Errorf("unknown mode %q\n%s", name, usage)
	}
	f := flag.NewFlagSet(name, flag.ContinueOnError)
	f.Usage = func() {
		fmt.Fprint(f.Output(), usage)
		f.PrintDefaults()
	}
	f.StringVar(&o.scenarios, "scenarios", m.scenarios, "headline, targets, all, or some of: "+strings.Join(names(scenarios, checks), ", ")+"; for tune, knobs")
	f.StringVar(&o.contestants, "contestants", "", "run only these, such as gw,haproxy")
	f.IntVar(&o.rounds, "rounds", m.rounds, "runs of each contestant; the median counts")
	f.DurationVar(&o.duration, "duration", m.duration, "length of a run, in whole seconds")
	f.BoolVar(&o.quick, "quick", false, "one brief, small run of each piece, only to see that it works")
	f.StringVar(&o.gw, "gw", "bin/gw", "the gw `binary`")
	f.StringVar(&o.base, "base", "HEAD~1", "compare: the older `commit`, or a binary")
	f.StringVar(&o.rev, "rev", "HEAD", "compare: the newer `commit`, or a binary")
	f.StringVar(&o.json, "json", "", "write the results to this `file`, for render")
	f.StringVar(&o.out, "out", "", "write Markdown tables and SVG charts to this `folder`")
	f.StringVar(&o.profile, "profile", "", "save CPU profiles of gw, from an extra run, in this `folder`")
	if err := f.Parse(args); err != nil {
		return m, o, err
	}
	o.files = f.Args()
	if name == "render" && o.json != "" {
		o.files = append([]string{o.json}, o.files...)
	}
	switch {
	case name != "render" && f.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", f.Arg(0))
	case o.rounds < 1:
		err = errors.New("-rounds must be at least 1")
	case o.duration < time.Second || o.duration%time.Second != 0:
		err = errors.New("-duration must be a whole number of seconds, as wrk takes no less")
	case name == "render" && len(o.files) == 0:
		err = errors.New("render needs the files that -json wrote")
	}
	if o.quick {
		o.rounds, o.duration = 1, time.Second
	}
	return m, o, err
}

func splitList(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
}
