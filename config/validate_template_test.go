package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/config"
)

func TestTemplatesCopyFewValues(t *testing.T) {
	headers := func(n int) map[string]string {
		return map[string]string{"X-Copy": strings.Repeat("{query}{client_ip}", n)}
	}
	for copies, refused := range map[int]bool{26: false, 27: true} {
		cfg := &config.Config{
			Listeners: map[string]config.Listener{"main": {Address: ":1"}},
			Pools:     map[string]config.Pool{"app": {Endpoints: []config.Endpoint{{Address: "127.0.0.1:2"}}}},
			Routes: []config.Route{{
				RewritePath: "/a{path}", RequestHeaders: config.HeaderRules{Template: headers(copies)}, ResponseHeaders: config.HeaderRules{Template: headers(1)},
				ForwardAuth: &config.ForwardAuth{Pool: "app", Host: "{host}", SignIn: "/in?to={path}", Headers: headers(1)},
				Split:       []config.Share{{Pool: "app", RequestHeaders: config.HeaderRules{Template: headers(1)}}},
			}},
		}
		err := cfg.Validate()
		if refused != (err != nil) || refused != strings.Contains(fmt.Sprint(err), "copy 33 values") {
			t.Errorf("with %d more: got %v", copies, err)
		}
	}
}
