package filters

import (
	"context"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/template"
)

type testCaller struct {
	task  task.Task
	state State
	body  []byte
}

func (c *testCaller) Body() ([]byte, error)                  { return c.body, nil }
func (c *testCaller) Task() *task.Task                       { return &c.task }
func (*testCaller) Gone() bool                               { return false }
func (c *testCaller) State() *State                          { return &c.state }
func (*testCaller) Memory() *budget.Account                  { return nil }
func (*testCaller) AddForwarding(fs wire.Fields) wire.Fields { return fs }
func (*testCaller) Certificate() *server.Certificate         { return nil }
func (*testCaller) Expand(template.Template, []byte) []byte  { return nil }

func newRequest(body string, lines ...string) *filter.Request {
	return &filter.Request{Header: filter.Header(fields(lines...)), Client: ip("192.0.2.1"), Time: time.Now(), Caller: &testCaller{body: []byte(body)}}
}

func admits(f filter.Filter, lines ...string) bool {
	return f.Request(newRequest("", lines...)).Kind == filter.Admitted
}

func newEnv(route config.Route) *Env { return &Env{Parts: lifecycle.NewSet(), Route: &route} }

// startFilter builds a route's filter, and runs its parts until the test ends.
func startFilter(t testing.TB, build func(*Env) (filter.Filter, error), route config.Route) filter.Filter {
	t.Helper()
	env, registry := newEnv(route), lifecycle.NewRegistry(context.Background())
	f, err := build(env)
	if err == nil {
		err = registry.Install(env.Parts)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(registry.Retire)
	return f
}

func TestIdentitiesOfOtherIssuersAndKindsDiffer(t *testing.T) {
	seen := map[string]bool{}
	for _, parts := range [][]string{
		{"jwt", "a", "bc"}, {"jwt", "ab", "c"}, {"jwt", "a 2:bc"}, {"basic", "a", "bc"}, {"jwt", "a", "bc;"}, {"jwt", "a", "bc", ""},
	} {
		var rest [][]byte
		for _, part := range parts[1:] {
			rest = append(rest, []byte(part))
		}
		r := newRequest("")
		addIdentity(r, parts[0], rest...)
		if seen[string(r.Identity)] {
			t.Errorf("%q gives %s again", parts, r.Identity)
		}
		seen[string(r.Identity)] = true
	}
}
