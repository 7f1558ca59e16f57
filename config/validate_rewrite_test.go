package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestFaultsOfMatchingAndRewriting(t *testing.T) {
	type values = map[string]string
	for want, route := range map[string]Route{
		"hosts: takes the place of host":       {Host: "a", Hosts: []string{"b"}},
		"hosts: is empty":                      {Hosts: []string{}},
		"hosts[0]: must not be empty":          {Hosts: []string{""}},
		`hosts[1]: "a" is in this list twice`:  {Hosts: []string{"a", "A"}},
		"hosts[0]: a wildcard":                 {Hosts: []string{"a*"}},
		"path: must start with /; a regular":   {Path: "^/a"},
		"path_regex: is too large":             {PathRegex: "^/(a[a-z]{900}){1}b{900}c{900}(de){0,900}"},
		"path_regex: is not RE2":               {PathRegex: "(?!a)"},
		"path_regex: {host} already has":       {PathRegex: "(?P<host>a)"},
		"path_regex: has two groups":           {PathRegex: "(?P<a>a)|(?P<a>b)"},
		"query: a parameter's name":            {Query: values{"": "1"}},
		"cookies.a: a cookie's value":          {Cookies: values{"a": "1;2"}},
		"replace_prefix: must start with /":    {ReplacePrefix: "v2"},
		"strip_prefix: has no effect with rep": {ReplacePrefix: "/v2", StripPrefix: true},
		"replace_prefix: has no effect with":   {ReplacePrefix: "/v2", RewritePath: "/a"},
		"rewrite_path: {id} is not one of":     {RewritePath: "/{id}"},
		"rewrite_path: must start with / or":   {RewritePath: "https://a/"},
		"rewrite_path: must not have //":       {RewritePath: "/../{host}"},
		"rewrite_path: must be percent":        {RewritePath: "/a b"},
		"rewrite_location: has no effect":      {RewriteLocation: true, Respond: &Respond{}},
		"template.A: {remote_addr} is not":     {RequestHeaders: HeaderRules{Template: values{"A": "{remote_addr}"}}},
		"template.a: is under set too":         {ResponseHeaders: HeaderRules{Template: values{"a": "1"}, Set: values{"A": "1"}}},
		"add.Host: Host cannot":                {RequestHeaders: HeaderRules{Add: values{"Host": "a"}}},
		"redirect.host: has no effect with to": {Redirect: &Redirect{To: "/a", Host: "b"}},
		"redirect.to: needs a host":            {Redirect: &Redirect{To: "https://{path}"}},
		"redirect.to: needs a scheme":          {Redirect: &Redirect{To: "//a/b"}},
		"redirect.to: must start with":         {Redirect: &Redirect{To: "example.com/a"}},
	} {
		if route.Respond == nil && route.Redirect == nil {
			route.Pool = "app"
		}
		c := Config{
			Listeners: map[string]Listener{"main": {Address: ":8080"}},
			Pools:     map[string]Pool{"app": {Endpoints: []Endpoint{{Address: "a:1"}}}}, Routes: []Route{route},
		}
		if got := fmt.Sprint(c.Validate()); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("got %q, want only %q", got, want)
		}
	}
}
