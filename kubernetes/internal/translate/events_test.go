package translate

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestEventsGiveEveryCauseWithItsEffect(t *testing.T) {
	for name, c := range map[string]struct {
		annotations, path string
		want              []string
	}{
		"harmless and breaking": {"n/proxy-buffering: 'on', n/custom-http-errors: '404', n/proxy-body-size: big", "h.test / a",
			[]string{"breaks annotation", "breaks annotation", "harmless annotation"}},
		"four faults": {"n/denylist-source-range: x, " + basicAuth + "none, n/enable-modsecurity: 'true'", "h.test / none",
			[]string{"closed guard", "closed secret", "closed guard", "closed service"}},
		"behind another's host":       {basicAuth + "two/users", "taken.test / none", []string{"closed not_permitted", "closed host", "closed service"}},
		"two that gw finds":           {"n/enable-cors: 'true', n/cors-allow-origin: 'a.test, b.test'", "h.test / a", []string{"closed invalid", "closed invalid"}},
		"gw's beside a guard's":       {"n/enable-cors: 'true', n/cors-allow-origin: a.test, n/auth-type: digest", "h.test / a", []string{"closed guard", "closed invalid"}},
		"gw's beside a Service's":     {"n/enable-cors: 'true', n/cors-allow-origin: a.test", "h.test / none", []string{"closed service", "closed invalid"}},
		"a canary's pattern":          {"n/canary: 'true', n/canary-by-header-pattern: a", "mine.test / b", []string{"breaks annotation"}},
		"a path that is taken":        {"", "mine.test / b", []string{"breaks conflict"}},
		"what refines a faulty guard": {"n/auth-url: 'http://none/', n/auth-signin: /in", "h.test / a", []string{"closed service"}},
		"no volume":                   {"g/signal: stored", "h.test / a", []string{"closed volume"}},
	} {
		result, err := Translate(newCluster(t,
			newIngress("two/old", "", "taken.test / a"), newIngress("one/old", "", "mine.test / a"), newIngress("one/web", c.annotations, c.path),
		), newSettings(t), Validate)
		gwtest.Must(t, err)
		var got []string
		for _, e := range result.Report.Events {
			got = append(got, fmt.Sprint(e.Effect, " ", e.Cause))
		}
		gwtest.Equal(t, name, got, c.want)
	}
}
