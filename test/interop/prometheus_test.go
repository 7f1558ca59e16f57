package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

type panel struct {
	Title   string
	Targets []struct{ Expr string }
	Panels  []panel // of a dashboard or a row
}

// queries returns the queries under p, with Grafana's variables filled in.
func (p panel) queries() []string {
	variables := strings.NewReplacer("$instance", ".+", "$__rate_interval", "1m")
	var all []string
	for _, target := range p.Targets {
		all = append(all, variables.Replace(target.Expr))
	}
	for _, inner := range p.Panels {
		all = append(all, inner.queries()...)
	}
	return all
}

// hasData reports whether a query gives at least one number.
func hasData(t *testing.T, prometheus, query string) bool {
	t.Helper()
	var reply struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	gwtest.Must(t, json.Unmarshal([]byte(get(t, "http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(query))), &reply))
	for _, series := range reply.Data.Result {
		if value := string(series.Value[1]); value != `"NaN"` && !strings.Contains(value, "Inf") {
			return true
		}
	}
	return false
}

func TestEveryDashboardQueryReturnsData(t *testing.T) {
	text, err := os.ReadFile("../../deploy/grafana/dashboard.json")
	gwtest.Must(t, err)
	var dashboard panel
	gwtest.Must(t, json.Unmarshal(text, &dashboard))
	queries := dashboard.queries()
	if want := strings.Count(string(text), `"expr"`); len(queries) != want || want == 0 {
		t.Fatalf("found %d of the dashboard's %d queries", len(queries), want)
	}
	variables := regexp.MustCompile(`label_values\((\w+), (\w+)\)`)
	for _, match := range variables.FindAllStringSubmatch(string(text), -1) {
		queries = append(queries, fmt.Sprintf(`%s{%s!=""}`, match[1], match[2]))
	}

	g, address := startDemo(t, "--traffic"), gwtest.FreeAddress(t)
	// The demo has no TLS, so a second gateway gives a certificate, a failed handshake, HTTP/3, a cache and a passthrough route.
	cert := newCertificate(t)
	withTLS := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", fmt.Sprintf(`
listeners: {secure: {address: "127.0.0.1:0", tls: {cert: %q, key: %q, http3: true}}}
admin: {address: "127.0.0.1:0"}
pools: {app: {endpoints: [%q]}}
routes: [{pool: app, cache: {}}, {host: own.test, passthrough: true, pool: app}]`, cert.certFile, cert.keyFile, gwtest.Upstream(t, says("ok")))))
	_, _ = call(newClient(&http.Transport{DisableKeepAlives: true}), http.MethodGet, "http://"+withTLS.listener(t, "secure"), nil, nil)
	config := gwtest.File(t, "prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs: [{job_name: gw, static_configs: [{targets: [%q, %q]}]}]
`, g.admin, withTLS.admin))
	prometheus := start(t, exec.Command(program(t, "prometheus", "prometheus"),
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address))
	prometheus.await(t, "Server is ready")
	prometheus.until(t, "three scrapes", func() bool { return hasData(t, address, "sum_over_time(up[1m]) >= 3") })

	allHaveData := gwtest.Within(patience, func() bool {
		queries = slices.DeleteFunc(queries, func(query string) bool { return hasData(t, address, query) })
		return len(queries) == 0
	})
	if !allHaveData {
		t.Fatalf("no data for:\n%s", strings.Join(queries, "\n"))
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	promtool := exec.Command(program(t, "promtool", "prometheus"), "check", "metrics")
	g := startDemo(t, "--traffic")
	// The process metrics are named by the library that writes them.
	own := regexp.MustCompile(`(?m)^(# \w+ )?gw_.*\n`)
	var families string
	g.until(t, "commands and batches in the metrics", func() bool {
		families = strings.Join(own.FindAllString(get(t, "http://"+g.admin+"/metrics"), -1), "")
		return strings.Contains(families, `code="200"`) && strings.Contains(families, `code="202"`)
	})
	promtool.Stdin = strings.NewReader(families)
	if out, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
