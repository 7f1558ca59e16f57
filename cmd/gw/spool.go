package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/signal/spool"
)

type spoolCommand struct {
	Dir   string
	Print bool
}

func (c *spoolCommand) declare(line *commandLine) {
	line.describe("spool", "Show the signals that wait in a spool, or print them for gw replay.")
	line.argument(&c.Dir, "dir", "A state folder, or the spool of one route in it. It is only read.")
	line.ValidArgsFunction = completeFiles
	line.Flags().BoolVar(&c.Print, "print", false, "Print the signals in the form of dead letters, for gw replay.")
}

func (c *spoolCommand) Run() error {
	paths, err := spool.Find(c.Dir)
	if err != nil {
		return err
	}
	if c.Print {
		return printSpools(os.Stdout, paths)
	}
	return listSpools(os.Stdout, paths)
}

func listSpools(out io.Writer, paths []string) (faults error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROUTE\tSIGNALS\tDAMAGED\tSIZE\tOLDEST")
	for _, path := range paths {
		oldest := "-"
		sum, err := spool.Inspect(path, func(s *spool.Signal) bool {
			if oldest == "-" {
				oldest = time.Unix(0, s.Accepted).UTC().Format(time.RFC3339)
			}
			return true
		})
		if err != nil {
			faults = errors.Join(faults, err)
			continue
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\n",
			filepath.Base(path), sum.Signals-sum.Damaged, sum.Damaged, humanize.IBytes(uint64(sum.Bytes)), oldest)
	}
	return errors.Join(table.Flush(), faults)
}

func printSpools(out io.Writer, paths []string) (faults error) {
	buffered := bufio.NewWriterSize(out, 64<<10)
	for _, path := range paths {
		sum, err := queue.Export(buffered, path, filepath.Base(path))
		if err == nil && sum.Damaged > 0 {
			err = fmt.Errorf("%s: %d signals could not be read: they are damaged, or a running gateway has just delivered them", path, sum.Damaged)
		}
		faults = errors.Join(faults, err)
	}
	return errors.Join(buffered.Flush(), faults)
}
