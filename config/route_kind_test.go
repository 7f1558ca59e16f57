package config

import "testing"

func TestRouteSaysItsKind(t *testing.T) {
	for want, route := range map[string]Route{
		"":         {Split: []Share{}},
		"pool":     {Pool: "app", Await: &Await{}},
		"split":    {Split: []Share{{Pool: "app"}}},
		"signal":   {Pool: "app", Signal: &Signal{}},
		"replies":  {Replies: &Replies{}},
		"statefun": {StateFun: &StateFun{}},
		"redirect": {Redirect: &Redirect{}},
		"respond":  {Respond: &Respond{}},
		"files":    {Files: &Files{}},
		"handler":  {Handler: "own"},
	} {
		if got := route.Kind(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
