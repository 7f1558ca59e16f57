package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestRouteThatCallsItsResponsesPersonalHasNoCache(t *testing.T) {
	for value, want := range map[string]string{"no-cache": "<nil>", "Private, max-age=60": "routes[0].cache: would share", "no-store": "routes[0].cache: would share"} {
		c := Config{
			Listeners: map[string]Listener{"main": {Address: ":8080"}},
			Pools:     map[string]Pool{"app": {Endpoints: []Endpoint{{Address: "127.0.0.1:9001"}}}},
			Routes:    []Route{{Pool: "app", Cache: &Cache{}, ResponseHeaders: HeaderRules{Set: map[string]string{"cache-control": value}}}},
		}
		if got := fmt.Sprint(c.Validate()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}
