// Command gw is an edge gateway: it proxies commands and sends signals on in batches.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/gw/gw/config"
)

type cli struct {
	Run        runCommand        `cmd:"" help:"Serve, from a config file or from flags."`
	Check      checkCommand      `cmd:"" help:"Report every fault in a config file. Opens no socket."`
	Demo       demoCommand       `cmd:"" help:"Serve with built-in upstreams, and print curl lines to try."`
	Reload     reloadCommand     `cmd:"" help:"Reload a running gateway, wait for it, and fail if the reload does."`
	Status     statusCommand     `cmd:"" help:"Show the pools and queues of a running gateway."`
	Route      routeCommand      `cmd:"" help:"Explain which route a request matches."`
	Replay     replayCommand     `cmd:"" help:"Send the signals in a dead-letter file, or in a spool that no gateway has."`
	Spool      spoolCommand      `cmd:"" help:"Show the signals that wait in a spool, or print them for gw replay."`
	Schema     schemaCommand     `cmd:"" help:"Print the JSON Schema of a config file."`
	Completion completionCommand `cmd:"" help:"Print a line that sets up completion in a shell."`
	Version    versionCommand    `cmd:"" help:"Print the version and the build."`

	ShowVersion kong.VersionFlag `name:"version" help:"Print the version and the build."`
}

// errLogged ends gw with status 1 when the log already has the cause.
var errLogged = errors.New("see the log")

func newParser() *kong.Kong {
	var defaults config.Config
	defaults.SetDefaults()
	return kong.Must(&cli{},
		kong.Name("gw"),
		kong.Description("An edge gateway that proxies commands and sends signals on in batches."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": describeBuild(), "admin": defaults.Admin.Address, "listen": defaultListen, "config": defaultConfig},
	)
}

// usageHint says where to look after a command line was refused.
func usageHint(err error) string {
	refused, ok := errors.AsType[*kong.ParseError](err)
	if !ok || refused.Context == nil || refused.Context.Selected() == nil {
		return "See gw --help."
	}
	name, hint := refused.Context.Selected().Name, ""
	if strings.HasPrefix(err.Error(), "unexpected argument") {
		hint = map[string]string{"run": "Write gw run -c FILE, or gw run --upstream A,B. ", "check": "Write gw check -c FILE. "}[name]
	}
	return hint + "See gw " + name + " --help."
}

// refuseRepeats finds a flag that holds one value and is given twice, of which
// kong would keep the last.
func refuseRepeats(command *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range command.Path {
		flag := step.Flag
		if flag == nil || flag.IsBool() || flag.IsCumulative() {
			continue
		}
		if seen[flag] {
			return fmt.Errorf("--%s is given twice, and takes one value", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}

func main() {
	parser := newParser()
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
	args := os.Args[1:]
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	command, err := parser.Parse(args)
	if err == nil {
		err = refuseRepeats(command)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "gw: %v\n%s\n", err, usageHint(err))
		os.Exit(2)
	}
	if err := command.Run(); err != nil {
		var stderr io.Writer = os.Stderr
		if command.Command() == "run" { // an upgrade waits for this process to exit
			stderr = newTimedWriter(stderr)
		}
		if _, isConfig := errors.AsType[config.Errors](err); isConfig {
			fmt.Fprintln(stderr, err) // bare, for editors that jump to file:line
		} else if !errors.Is(err, errLogged) {
			fmt.Fprintln(stderr, "gw:", err)
		}
		os.Exit(1)
	}
}
