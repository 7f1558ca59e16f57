package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/conf/watch"
)

const (
	defaultConfig = "gw.yaml"
	defaultListen = "127.0.0.1:8080"
)

type runCommand struct {
	Config, Listen, Admin, PIDFile string
	Watch                          bool
	Upstream                       []string
	Site                           domainFlags
}

func (c *runCommand) declare(line *commandLine) {
	line.describe("run", "Serve, from a config file or from flags.")
	line.configFlag(&c.Config)
	line.Flags().BoolVar(&c.Watch, "watch", false, "Reload when the config, or a file that it names, changes.")
	line.list(&c.Upstream, "upstream", "ADDR", "Serve one pool of these endpoints, with no file.")
	line.text(&c.Listen, "listen", "ADDR", "With --upstream: where to listen (default: "+defaultListen+", or :443 with --domain).")
	line.text(&c.Admin, "admin", "ADDR", "The admin port, in place of admin.address (default: "+defaultAdmin()+").")
	line.text(&c.PIDFile, "pid-file", "FILE", "Write the process id here once serving, and again after an upgrade.")
	c.Site.declare(line)
}

// Validate implements validator.
func (c *runCommand) Validate() error {
	switch {
	case len(c.Upstream) > 0 && (c.Config != "" || c.Watch):
		return errors.New("--upstream serves with no file, so it goes with neither --config nor --watch")
	case len(c.Upstream) == 0 && c.Listen != "":
		return errors.New("--listen goes with --upstream; a config file has listeners of its own")
	}
	return c.Site.check(len(c.Upstream) > 0)
}

func (c *runCommand) Run() error {
	s := service{load: c.loadFlags, pidFile: c.PIDFile, upgradable: true}
	if len(c.Upstream) > 0 {
		return blameFlags(s.run(), addressFlags)
	}
	if _, err := os.Stat(defaultConfig); c.Config == "" && err != nil {
		return errors.New("there is no " + defaultConfig + " here: give -c FILE or --upstream ADDR, or try gw demo")
	}
	var files watch.Files
	s.load = func() (*config.Config, error) { return c.loadFile(&files) }
	if c.Watch {
		s.changed = files.Changed
	}
	return c.blameAdmin(s.run())
}

// blameAdmin names --admin for a fault in the address, if it came from there.
func (c *runCommand) blameAdmin(err error) error {
	if c.Admin == "" {
		return err
	}
	return blameFlags(err, map[string]string{"admin.address": "--admin"})
}

// loadFile also leaves in files what the config is made from.
func (c *runCommand) loadFile(files *watch.Files) (*config.Config, error) {
	path := cmp.Or(c.Config, defaultConfig)
	files.Reset()
	files.Add(path)
	file, err := configfile.Load(path, configfile.Options{OnFile: files.Add, OnPattern: files.AddList, Check: func(cfg *config.Config) error {
		cfg.Admin.Address = cmp.Or(c.Admin, cfg.Admin.Address)
		return c.blameAdmin(gateway.Check(cfg))
	}})
	if err != nil {
		return nil, err
	}
	return file.Config, nil
}

func (c *runCommand) loadFlags() (*config.Config, error) {
	var pool config.Pool
	for _, address := range c.Upstream {
		pool.Endpoints = append(pool.Endpoints, config.Endpoint{Address: strings.TrimSpace(address)})
	}
	cfg := &config.Config{
		Listeners: map[string]config.Listener{"public": {Address: cmp.Or(c.Listen, defaultListen)}},
		Admin:     config.Admin{Address: c.Admin},
		Pools:     map[string]config.Pool{"upstream": pool},
		Routes:    []config.Route{{Name: "all", Pool: "upstream"}},
	}
	if len(c.Site.Domain) > 0 {
		c.Site.secure(cfg, c.Listen)
	}
	return cfg, nil
}

var addressFlags = map[string]string{
	"listeners.public.address":  "--listen",
	"admin.address":             "--admin",
	"pools.upstream.endpoints":  "--upstream",
	"listeners.http.address":    "--listen-http",
	"listeners.public.tls.acme": "--domain",
	"routes[0].hosts":           "--domain",
	"acme.email":                "--acme-email",
	"acme.directory":            "--acme-directory",
}

// blameFlags names, in place of a faulty key, the flag that set it.
func blameFlags(err error, flags map[string]string) error {
	faults, ok := errors.AsType[config.Errors](err)
	if !ok {
		return err
	}
	for i := range faults {
		for key, flag := range flags {
			if strings.HasPrefix(faults[i].Key, key) {
				faults[i].File, faults[i].Key = "gw", flag
			}
			faults[i].Cause = strings.ReplaceAll(faults[i].Cause, key, flag)
		}
	}
	return faults
}
