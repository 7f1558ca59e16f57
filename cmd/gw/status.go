package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	"github.com/gw/gw/internal/observe/admin"
)

type statusCommand struct {
	Admin string
	JSON  bool
}

func (c *statusCommand) declare(line *commandLine) {
	c.Admin = defaultAdmin()
	line.describe("status", "Show the pools and queues of a running gateway.")
	line.text(&c.Admin, "admin", "ADDR", "The gateway's admin port (default: "+c.Admin+").")
	line.Flags().BoolVar(&c.JSON, "json", false, "Print JSON in place of the table.")
}

// Validate implements validator.
func (c *statusCommand) Validate() error {
	if _, err := strconv.Atoi(c.Admin); err == nil {
		return fmt.Errorf("--admin: %[1]s is not a host; for a port, write 127.0.0.1:%[1]s", c.Admin)
	}
	return nil
}

func (c *statusCommand) Run() error {
	report, err := admin.Fetch(context.Background(), c.Admin)
	if err != nil {
		return err
	}
	if !c.JSON {
		return admin.WriteTable(os.Stdout, report)
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(report)
}
