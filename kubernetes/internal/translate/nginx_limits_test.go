package translate

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// TestOneIngressMakesLittleWork counts allocated bytes, which stand for time too.
func TestOneIngressMakesLittleWork(t *testing.T) {
	defer func(before int) { limits["routes"] = before }(limits["routes"])
	limits["routes"] = 1000
	each := func(n int, format string) (all []string) {
		for i := range n {
			all = append(all, fmt.Sprintf(format, i))
		}
		return all
	}
	locations := serverSnippet(strings.Join(each(maxLocations, `location ~ \.a%d$ { deny all; }`), " "))
	for name, objects := range map[string][]string{
		"faults":               {newIngress("one/web", serverSnippet(strings.Repeat("a;", 10_000)), "h.test / a")},
		"faults in a location": {newIngress("one/web", serverSnippet("location /a {"+strings.Repeat("a;", 10_000)+"}"), "h.test / a")},
		"variables":            {newIngress("one/web", "n/auth-url: 'http://b/', n/auth-signin: '/in?"+strings.Repeat("$uri", 20_000)+"'", "h.test / a")},
		"a large pattern":      {newIngress("one/web", serverSnippet(`location ~ "^`+strings.Repeat("a{1000}", 2000)+`" { deny all; }`), "h.test / a")},
		"groups": {
			newIngress("one/web", "n/auth-url: 'https://$host/sso/"+strings.Repeat("a", 20_000)+"'", "h.test / a"),
			newIngress("one/sso", "n/rewrite-target: /"+strings.Repeat("$1", 20_000), "h.test /sso/(.*) b"),
		},
		"locations by paths": {newIngress("one/web", locations, each(2000, "h.test /p%d a")...)},
		"locations by hosts": {newIngress("one/web", locations, each(2000, "h%d.test / a")...)},
		"aliases by paths":   {newIngress("one/web", "n/server-alias: "+strings.Join(each(maxAliases, "a%d.test"), " "), each(3000, "h.test /p%d a")...)},
	} {
		cluster, settings := newCluster(t, objects...), newSettings(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Translate(cluster, settings, Validate)
		runtime.ReadMemStats(&after)
		gwtest.Must(t, err)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 100 {
			t.Errorf("%s: %d MiB", name, used)
		}
	}
}
