package gateway_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

const emptyPoolConfig = `
pools: {app: {discovery: {allow_empty: true}}}
routes: [{pool: app}]
`

func TestSetEndpointsLetsARemovedOneFinish(t *testing.T) {
	g, c := gwtest.Startf(t, emptyPoolConfig)
	c.Want(503, "GET /", "")

	arrived, release := make(chan struct{}), make(chan struct{})
	old := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		_, _ = io.WriteString(w, "old")
	})
	next := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "next") })

	gwtest.Must(t, g.SetEndpoints("app", []config.Endpoint{{Address: old}}))
	held := make(chan string)
	go func() { held <- c.Want(200, "GET /", "").Text }()
	gwtest.Receive(t, "the command", arrived)
	gwtest.Must(t, g.SetEndpoints("app", []config.Endpoint{{Address: next}}))
	gwtest.Equal(t, "a new command", c.Want(200, "GET /", "").Text, "next")
	close(release)
	gwtest.Equal(t, "the held command", gwtest.Receive(t, "its response", held), "old")

	gwtest.Must(t, g.SetEndpoints("app", nil))
	c.Want(503, "GET /", "")
}

func TestSetEndpointsRefusesBadInput(t *testing.T) {
	g, c := gwtest.Startf(t, emptyPoolConfig)
	good := config.Endpoint{Address: gwtest.Upstream(t, gwtest.Echo)}
	gwtest.Must(t, g.SetEndpoints("app", []config.Endpoint{good}))
	for _, row := range []struct {
		pool      string
		endpoints []config.Endpoint
		want      string
	}{
		{"other", nil, `there is no pool "other"`},
		{"app", []config.Endpoint{{Address: "ftp://a:1"}}, "pools.app.endpoints[0]"},
		{"app", []config.Endpoint{good, good}, "repeats endpoints[0]"},
		{"app", []config.Endpoint{{Address: good.Address, Weight: -1}}, "must not be negative"},
	} {
		err := g.SetEndpoints(row.pool, row.endpoints)
		if err == nil {
			t.Fatalf("%v was taken", row)
		}
		gwtest.Contains(t, err.Error(), row.want)
	}
	c.Want(200, "GET /", "")
}
