package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestFaultsOfMirrors(t *testing.T) {
	one := Mirror{Pool: "app"}
	for want, route := range map[string]Route{
		"<nil>":                           {Pool: "app", Mirrors: []Mirror{one, {Pool: "app", Share: new(0.0)}}},
		"mirror.pool: is required":        {Pool: "app", Mirror: &Mirror{}},
		"mirrors[0].pool: there is no":    {Pool: "app", Mirrors: []Mirror{{Pool: "other"}}},
		"mirror.share: must be at most 1": {Pool: "app", Mirror: &Mirror{Pool: "app", Share: new(10.0)}},
		"mirrors: has no effect with":     {Pool: "app", Mirror: &one, Mirrors: []Mirror{one}},
		"mirrors: has 17 entries":         {Pool: "app", Mirrors: slices.Repeat([]Mirror{one}, 17)},
		"mirror: has no effect on":        {Respond: &Respond{}, Mirror: &one},
	} {
		cfg := Config{
			Listeners: map[string]Listener{"main": {Address: ":8080"}},
			Pools:     map[string]Pool{"app": {Endpoints: []Endpoint{{Address: "127.0.0.1:9001"}}}},
			Routes:    []Route{route},
		}
		if got := fmt.Sprint(cfg.Validate()); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
