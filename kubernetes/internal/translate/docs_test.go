package translate

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gw/gw/internal/gwtest"
)

func TestExamplesOfTheManualServe(t *testing.T) {
	page, err := os.ReadFile("../../../docs/kubernetes.md")
	gwtest.Must(t, err)
	gatewayPage, err := os.ReadFile("../../../docs/gateway-api.md")
	gwtest.Must(t, err)
	nginxPage, err := os.ReadFile("../../../docs/ingress-nginx.md")
	gwtest.Must(t, err)
	page = slices.Concat(page, gatewayPage, nginxPage)
	services := strings.NewReplacer("{name: shop, port", "{name: a, port", "{name: wiki, port", "{name: a, port", "{name: sso, port", "{name: b, port")
	objects := []string{tlsSecret(t, "one/shop", "shop.example.com")}
	for _, block := range regexp.MustCompile("(?s)```yaml kubernetes\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for document := range strings.SplitSeq(services.Replace(block[1]), "---\n") {
			fields, err := yaml.YAMLToJSON([]byte(document))
			gwtest.Must(t, err)
			names := regexp.MustCompile(`(?s)kind: (\w+).*?name: (\w+)`).FindStringSubmatch(document)
			objects = append(objects, names[1]+" one/"+names[2]+" "+string(fields[1:len(fields)-1]))
		}
	}
	row{objects: objects, responses: map[string]string{
		"https://shop.example.com/": "200 one/a", "http://api.example.com/v1/x": "200 one/a",
		"http://wiki.example.com/a": "302 https://wiki.example.com/oauth2/start?rd=%2Fa", "http://wiki.example.com/a" + hasToken: "200 one/a",
	}}.run(t)
}
