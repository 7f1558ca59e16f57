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
	Admin string `default:"${admin}" placeholder:"ADDR" help:"The gateway's admin port (default: ${admin})."`
	JSON  bool   `help:"Print JSON in place of the table."`
}

// Validate is called by kong.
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
