package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestStoreFaultsNameTheKeyAndNoPassword(t *testing.T) {
	keyed := Route{Pool: "app", Idempotency: &Idempotency{}}
	for _, tc := range []struct {
		store *Store
		route Route
		want  string
	}{
		{&Store{URL: "rediss://ann:secret@[::1]:6380/2", CA: "ca.pem"}, keyed, "<nil>"},
		{nil, keyed, "idempotency: needs the top-level key store"},
		{nil, Route{Pool: "app", RateLimit: &RateLimit{Requests: 1, Shared: true}}, "shared: needs the top-level key store"},
		{&Store{URL: "redis://a"}, Route{Respond: &Respond{}, Idempotency: &Idempotency{}}, "idempotency: is for commands"},
		{&Store{URL: "a:6379"}, keyed, "store.url: must be like"},
		{&Store{URL: "redis://:secret#1@a"}, keyed, "store.url: must be like"},
		{&Store{URL: "rediss://a?skip_verify"}, keyed, "store.url: takes only addr"},
		{&Store{URL: "redis://a:26379/1?master_set=m&addr=b:26379&addr=[::1]:1", SentinelPassword: "secret"}, keyed, "<nil>"},
		{&Store{URL: "redis://a?addr=secret"}, keyed, "store.url: takes only addr"},
		{&Store{URL: "redis://a", SentinelPassword: "secret"}, keyed, "store.sentinel_password: has no effect"},
		{&Store{URL: "redis://a:99999"}, keyed, "store.url: must have a port"},
		{&Store{URL: "redis://secret@a"}, keyed, "store.url: has a user and no password"},
		{&Store{URL: "redis://:secret@a", Password: "secret"}, keyed, "store.password: is also in"},
		{&Store{URL: "redis://a", CA: "ca.pem"}, keyed, "store.ca: has no effect"},
	} {
		c := Config{
			Listeners: map[string]Listener{"main": {Address: ":8080"}},
			Pools:     map[string]Pool{"app": {Endpoints: []Endpoint{{Address: "127.0.0.1:9001"}}}},
			Store:     tc.store, Routes: []Route{tc.route},
		}
		if got := fmt.Sprint(c.Validate()); !strings.Contains(got, tc.want) || strings.Contains(got, "secret") {
			t.Errorf("%+v: got %s, want %s", tc.store, got, tc.want)
		}
	}
}
