package main

import (
	"fmt"
	"os"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
)

type checkCommand struct {
	Config        string
	Print, Strict bool
}

func (c *checkCommand) declare(line *commandLine) {
	c.Config = defaultConfig
	line.describe("check", "Report every fault in a config file. Opens no socket.")
	line.configFlag(&c.Config)
	line.Flags().BoolVar(&c.Print, "print", false, "Print the config with its defaults filled in, and its secrets and what variables hold hidden.")
	line.Flags().BoolVar(&c.Strict, "strict", false, "Exit with 1 if there is a warning.")
}

func (c *checkCommand) Run() error {
	warned := false
	file, err := configfile.Load(c.Config, configfile.Options{
		Check:    gateway.Check,
		Warnings: gateway.Warnings,
		OnWarning: func(warning config.Warning) {
			warned = true
			fmt.Fprintln(os.Stderr, warning)
		},
	})
	if err != nil {
		return err
	}
	if warned && c.Strict {
		return errLogged
	}
	if c.Print {
		return file.Print(os.Stdout)
	}
	for _, line := range gateway.InheritedGuards(file.Config) {
		fmt.Println(file.Hide(line))
	}
	_, err = fmt.Printf("%s: ok\n", c.Config)
	return err
}

type schemaCommand struct{}

func (schemaCommand) declare(line *commandLine) {
	line.describe("schema", "Print the JSON Schema of a config file.")
}

func (schemaCommand) Run() error {
	_, err := fmt.Print(configfile.Schema)
	return err
}
