// Package deploy holds the files in this folder to what gw really does.
package deploy

import (
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action/cache"
	"github.com/gw/gw/internal/action/mirror"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/observe/admin"
	"github.com/gw/gw/internal/observe/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// find returns the first group of each match, and fails if there is none.
func find(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	if found == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func read(name string) string { return string(must(os.ReadFile(name))) }

// scrape returns /metrics of an admin port with one route, endpoint and queue.
func scrape(t *testing.T) string {
	var cfg config.Config
	cfg.SetDefaults()
	one := map[string]uint64{"x": 1}
	used := status.Histogram{Counts: []uint64{1}}
	s := admin.New(admin.Source{
		Config: func() *config.Config { return &cfg },
		Log:    zerolog.Nop(),
		Snapshot: func() status.Snapshot {
			return status.Snapshot{
				Routes:       []status.Route{{Codes: map[int]uint64{200: 1}, Outcomes: one, Duration: used, Overhead: used}},
				Waits:        []status.Wait{{}},
				Samples:      []status.Sample{mirror.Sample("", "", "", 0), cache.RequestsSample("", "", 0), cache.BytesSample(0)},
				Tunnels:      []status.Tunnel{{Outcomes: one}},
				Store:        &status.Store{},
				TLSListeners: []status.TLSListener{{HandshakeErrors: one, HTTP3: &status.HTTP3{}, Certificates: []status.Certificate{{NotAfter: time.Now()}}}},
				Pools:        []status.Pool{{Endpoints: []status.Endpoint{{}}}},
				Queues:       []status.Queue{{Dropped: one, Rejected: one, BatchSize: used, Wait: used}},
			}
		},
	})
	defer s.Close()
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	s.Serve(ln)
	res, err := http.Get("http://" + ln.Addr().String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	return string(must(io.ReadAll(res.Body)))
}

func TestEveryMetricNamedIsServed(t *testing.T) {
	metrics := scrape(t)
	for _, file := range []string{"grafana/dashboard.json", "prometheus/alerts.yaml", "prometheus/alerts_test.yaml", "../docs/metrics.md", "../docs/health.md"} {
		for _, name := range find(t, `\b((?:gw|go_memstats|process)_[a-z_]*[a-z])\b`, read(file)) {
			if strings.HasPrefix(name, "process_") && runtime.GOOS != "linux" {
				continue // other systems have only some of them
			}
			if strings.HasPrefix(name, "gw_ingress_") {
				continue // a test of its controller holds these
			}
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(metrics) {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
		}
	}
}

func TestEveryFamilyIsInTheManualWithItsTypeAndLabels(t *testing.T) {
	metrics, manual := scrape(t), read("../docs/metrics.md")
	for _, family := range find(t, `# TYPE (gw_.*)`, metrics) {
		name, kind, _ := strings.Cut(family, " ")
		series := find(t, `(?m)^(`+name+`(?:_count)?[ {].*)`, metrics)[0]
		labels := regexp.MustCompile(`\w+=`).FindAllString(series, -1)
		row := "| `" + name + "` | " + kind + " | " + strings.ReplaceAll(strings.Join(labels, ", "), "=", "")
		if !strings.Contains(manual, strings.TrimSpace(row)+" |") {
			t.Errorf("docs/metrics.md has no row %s |", row)
		}
	}
}

func TestEveryAlertIsTestedAndInTheManual(t *testing.T) {
	for _, alert := range find(t, `alert: (\w+)`, read("prometheus/alerts.yaml")) {
		for _, file := range []string{"prometheus/alerts_test.yaml", "../docs/metrics.md"} {
			if !strings.Contains(read(file), alert) {
				t.Errorf("%s lacks %s", file, alert)
			}
		}
	}
}

func TestDrainEndsBeforeTheSupervisorKills(t *testing.T) {
	const lastWords = 5 * time.Second // dead letters, the admin port and the log
	podGrace := find(t, `terminationGracePeriodSeconds: (\d+)`, read("kubernetes/statefulset.yaml"))[0] + "s"
	for file, grace := range map[string]string{
		"systemd/gw.yaml":    find(t, `TimeoutStopSec=(\w+)`, read("systemd/gw.service"))[0],
		"kubernetes/gw.yaml": podGrace, "kubernetes-broker/gw.yaml": podGrace,
	} {
		cfg := must(configfile.Load(file, configfile.Options{})).Config
		if drain := cfg.Shutdown.Delay + cfg.Shutdown.Timeout; drain+lastWords > must(time.ParseDuration(grace)) {
			t.Errorf("%s drains for %v, and is killed after %s", file, drain, grace)
		}
	}
}

func TestPodPortsAreTheConfigs(t *testing.T) {
	cfg := must(configfile.Load("kubernetes/gw.yaml", configfile.Options{})).Config
	for name, address := range map[string]string{"public": cfg.Listeners["public"].Address, "admin": cfg.Admin.Address} {
		if port := find(t, `name: `+name+`, containerPort: (\d+)`, read("kubernetes/statefulset.yaml"))[0]; address != ":"+port {
			t.Errorf("port %s is %s, but gw listens on %s", name, port, address)
		}
	}
}

func TestStateOutlivesThePodAndTheContainer(t *testing.T) {
	image, pod := read("Dockerfile"), read("kubernetes/statefulset.yaml")
	if state, volume := find(t, `ENV STATE_DIRECTORY=(\S+)`, image)[0], find(t, `VOLUME (\S+)`, image)[0]; state != volume {
		t.Errorf("the image has its state in %s, and its volume at %s", state, volume)
	}
	state := find(t, `name: STATE_DIRECTORY, value: ([^}]+)`, pod)[0]
	mounted := find(t, `name: (\w+), mountPath: `+state+`}`, pod)[0]
	if claim := find(t, `volumeClaimTemplates:\s+- metadata: {name: (\w+)`, pod)[0]; claim != mounted {
		t.Errorf("the pod has its state on volume %s, and its claim is %s", mounted, claim)
	}
}
