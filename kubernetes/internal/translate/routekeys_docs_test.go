package translate

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gw/gw/internal/gwtest"
)

func TestExamplesOfTheFeaturesPageWork(t *testing.T) {
	page, err := os.ReadFile("../../../docs/kubernetes-features.md")
	gwtest.Must(t, err)
	example := func(kind string) string {
		return regexp.MustCompile("(?s)```yaml " + kind + "\n(.*?)```").FindStringSubmatch(string(page))[1]
	}
	gwtest.Must(t, newSettings(t).LoadDefaults(gwtest.File(t, "defaults.yaml", example("kubernetes-defaults"))))

	fields, err := yaml.YAMLToJSON([]byte(strings.NewReplacer("name: shop", "name: a", "shadow:", "b:").Replace(example("kubernetes"))))
	gwtest.Must(t, err)
	row{
		objects:   []string{secretWith("one/partners", "bearer-tokens", token), "Ingress one/orders " + string(fields[1:len(fields)-1])},
		responses: map[string]string{"http://api.example.com/orders/7": "401", "http://api.example.com/orders/7" + withToken: "200 one/a /7"},
	}.run(t)

	for _, key := range tenantKeys {
		top, _, _ := strings.Cut(key, ".")
		gwtest.Contains(t, string(page), "`"+top+"`")
	}
}
