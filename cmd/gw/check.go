package main

import (
	"fmt"
	"os"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/configfile"
)

type checkCommand struct {
	Config string `short:"c" default:"${config}" placeholder:"FILE" predictor:"file" help:"The config file (default: ${config})."`
	Print  bool   `help:"Print the config with its defaults and variables filled in, and its secrets hidden."`
}

func (c *checkCommand) Run() error {
	cfg, err := configfile.Load(c.Config, configfile.Options{Check: gateway.Check})
	if err != nil {
		return err
	}
	if c.Print {
		return configfile.Print(os.Stdout, cfg)
	}
	_, err = fmt.Printf("%s: ok\n", c.Config)
	return err
}

type schemaCommand struct{}

func (schemaCommand) Run() error {
	_, err := fmt.Print(configfile.Schema)
	return err
}
