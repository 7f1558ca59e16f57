package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/proto/wire"
)

type routeCommand struct {
	Method, URL, Config, Listener string
	Header                        []string
}

func (c *routeCommand) declare(line *commandLine) {
	c.Config = defaultConfig
	line.describe("route", "Explain which route a request matches.")
	line.argument(&c.Method, "method", "The request's method.")
	line.argument(&c.URL, "url", "Its URL, such as http://shop.example.com/orders/7.")
	line.configFlag(&c.Config)
	line.text(&c.Listener, "listener", "NAME", "The listener it arrives on (default: each that fits the URL's scheme and port).")
	line.headerFlag(&c.Header, "A header of the request; repeat for more.")
}

// Validate implements validator. It is also called when an argument is missing.
func (c *routeCommand) Validate() error {
	if c.URL == "" || !wire.ValidName([]byte(c.Method)) {
		return errors.New("give a method and then a URL, as in gw route GET http://shop.example.com/orders")
	}
	return nil
}

func (c *routeCommand) Run() error {
	header, err := parseHeaders(c.Header)
	if err != nil {
		return err
	}
	file, err := configfile.Load(c.Config, configfile.Options{})
	if err != nil {
		return err
	}
	text, err := gateway.Explain(file.Config, c.Listener, strings.ToUpper(c.Method), c.URL, header)
	if err != nil {
		return err
	}
	_, err = fmt.Println(strings.TrimRight(file.Hide(text), "\n"))
	return err
}

// parseHeaders reads headers as curl takes them. Its error quotes none, since they may be secret.
func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !wire.ValidName([]byte(name)) || !wire.ValidValue([]byte(value)) {
			return nil, fmt.Errorf("--header number %d is not of the form 'Name: value'", i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}
