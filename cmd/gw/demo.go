package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/demo"
)

type demoCommand struct {
	Listen, Admin string
	Traffic       bool
}

func (c *demoCommand) declare(line *commandLine) {
	c.Listen, c.Admin = defaultListen, defaultAdmin()
	line.describe("demo", "Serve with built-in upstreams, and print curl lines to try.")
	line.text(&c.Listen, "listen", "ADDR", "Where to listen (default: "+c.Listen+"); port 0 takes a free one.")
	line.text(&c.Admin, "admin", "ADDR", "The admin port (default: "+c.Admin+").")
	line.Flags().BoolVar(&c.Traffic, "traffic", false, "Send steady traffic, with one slow and one flapping endpoint, for the status page.")
}

func (c *demoCommand) Run() error {
	d, err := demo.Start(demo.Options{Out: os.Stdout, Traffic: c.Traffic})
	if err != nil {
		return err
	}
	defer d.Close()
	stateDir, err := os.MkdirTemp("", "gw-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stateDir)
	s := service{
		load: func() (*config.Config, error) {
			cfg := d.Config(c.Listen, c.Admin)
			cfg.StateDir = stateDir
			return cfg, nil
		},
		started: func(ctx context.Context, g *gateway.Gateway) {
			d.Show(ctx, g.Addr(demo.Listener), g.AdminAddr())
		},
	}
	err = blameFlags(s.run(), addressFlags)
	if err != nil && strings.Contains(err.Error(), syscall.EADDRINUSE.Error()) { // config.Errors holds only text
		return fmt.Errorf("%w\nTo take free ports: gw demo --listen 127.0.0.1:0 --admin 127.0.0.1:0", err)
	}
	return err
}
