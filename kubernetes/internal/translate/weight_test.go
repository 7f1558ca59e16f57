package translate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/regexsize"
)

func TestNoNamespaceUsesUpTheStepsOfAllPatterns(t *testing.T) {
	if limits["routes"]*3/2*stepsOfARoute > regexsize.MaxOfAll {
		t.Error("the routes of a full cluster may have more steps than gw takes")
	}
	const large = "a{1000}b{1000}c{1000}d{1000}e{900}"
	for name, hog := range map[string]struct{ annotations, path string }{
		"paths":    {"n/use-regex: 'true'", "/" + large},
		"subjects": {withKeys("client_cert: {subject: '" + large + "'}"), "+/"},
	} {
		var paths []string
		for n := range regexsize.MaxOfAll/regexsize.Max + 20 {
			paths = append(paths, fmt.Sprintf("h%d.test %s a", n, hog.path))
		}
		objects := newCluster(t, newIngress("two/hog", hog.annotations, paths...), newIngress("one/site", "n/use-regex: 'true'", "site.test /"+large+" a"))
		result, err := Translate(objects, newSettings(t), Validate)
		gwtest.Must(t, err)
		serves := func(r config.Route) bool { return r.Host == "site.test" && r.Pool != "" }
		gwtest.Equal(t, "beside large "+name+", the other's pattern serves", slices.ContainsFunc(result.Config.Routes, serves), true)
	}
}
