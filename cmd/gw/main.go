// Command gw is an edge gateway: it proxies commands and sends signals on in batches.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/suggest"
)

// errLogged ends gw with status 1 when the log already has the cause.
var errLogged = errors.New("see the log")

func newParser() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:  "gw <command>",
		Long: "An edge gateway that proxies commands and sends signals on in batches.",
		Args: cobra.ArbitraryArgs, RunE: runRoot,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.Flags().Bool("version", false, "Print the version and the build.")
	root.PersistentFlags().BoolP("help", "h", false, "Show this help.")
	root.SetFlagErrorFunc(explainFlag)
	root.SetUsageFunc(printUsage)
	for _, c := range []command{
		&runCommand{}, &checkCommand{}, &demoCommand{}, &reloadCommand{}, &statusCommand{}, &routeCommand{},
		&replayCommand{}, &spoolCommand{}, schemaCommand{}, &completionCommand{}, versionCommand{},
	} {
		root.AddCommand(newCommandLine(c))
	}
	return root
}

// runRoot is for a command line that names no command.
func runRoot(root *cobra.Command, args []string) error {
	if root.Flags().Changed("version") {
		return versionCommand{}.Run()
	}
	if len(args) == 0 {
		return root.Help()
	}
	var names []string
	for _, c := range root.Commands() {
		names = append(names, c.Name())
	}
	return usageError{fmt.Errorf("unknown command %s%s", args[0], suggest.Hint(args[0], names))}
}

func defaultAdmin() string {
	var defaults config.Config
	defaults.SetDefaults()
	return defaults.Admin.Address
}

// usageHint says where to look after a command line was refused.
func usageHint(c *cobra.Command, err error) string {
	hint := ""
	if strings.HasPrefix(err.Error(), "unexpected argument") {
		hint = map[string]string{"run": "Write gw run -c FILE, or gw run --upstream A,B. ", "check": "Write gw check -c FILE. "}[c.Name()]
	}
	return hint + "See " + c.CommandPath() + " --help."
}

func main() {
	if line := os.Getenv("COMP_LINE"); line != "" {
		complete(line, os.Getenv("COMP_POINT"))
		return
	}
	c, err := newParser().ExecuteC()
	if err == nil {
		return
	}
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(os.Stderr, "gw: %v\n%s\n", err, usageHint(c, err))
		os.Exit(2)
	}
	var stderr io.Writer = os.Stderr
	if c.Name() == "run" { // an upgrade waits for this process to exit
		stderr = newTimedWriter(stderr)
	}
	if _, isConfig := errors.AsType[config.Errors](err); isConfig {
		fmt.Fprintln(stderr, err) // bare, for editors that jump to file:line
	} else if !errors.Is(err, errLogged) {
		fmt.Fprintln(stderr, "gw:", err)
	}
	os.Exit(1)
}
