package config_test

import (
	"fmt"

	"github.com/gw/gw/config"
)

func Example() {
	cfg := &config.Config{
		Listeners: map[string]config.Listener{"public": {Address: ":8080"}},
		Pools:     map[string]config.Pool{"orders": {Endpoints: []config.Endpoint{{Address: "10.0.0.1:9001"}}}},
		Routes:    []config.Route{{Path: "/orders", Pool: "order"}},
	}
	fmt.Println(cfg.Validate())

	cfg.SetDefaults()
	fmt.Println(cfg.Routes[0].Name, cfg.Pools["orders"].Transport.Call)
	// Output:
	// routes[0].pool: there is no pool "order"; did you mean "orders"?
	// /orders 2m0s
}
