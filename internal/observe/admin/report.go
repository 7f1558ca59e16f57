package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/history"
	"github.com/gw/gw/internal/observe/status"
)

const (
	fetchTimeout   = 10 * time.Second
	maxReportBytes = 256 << 20
)

// Report is a snapshot with its health and history: the JSON of GET /status.
type Report struct {
	status.Snapshot
	Health health.Report `json:"health"`

	Splits map[string][]Share `json:"splits,omitempty"` // by route
	// Undelivered tells of dropped and left signals, and Replays has the command that sends them.
	// Their keys are routes or, for what no route has any more, paths in the state folder.
	Undelivered map[string]string  `json:"undelivered,omitempty"`
	Replays     map[string]string  `json:"replays,omitempty"`
	Incidents   []history.Incident `json:"incidents"`
	Timeline    []history.Point    `json:"timeline"`
}

// Fetch reads the report of a running gateway. The address is that of its
// admin port, as in the config or as a URL.
func Fetch(ctx context.Context, address string) (*Report, error) {
	location, err := statusURL(address)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{
		Timeout:       fetchTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("no gateway responds at %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusServiceUnavailable {
		cause, _ := io.ReadAll(io.LimitReader(res.Body, 200))
		return nil, fmt.Errorf("%s responded with 503: %s", req.URL.Host, printable(strings.TrimSpace(string(cause))))
	}
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s is not the admin port of a gateway: /status responded with %d", req.URL.Host, res.StatusCode)
	}
	var r Report
	if err := json.NewDecoder(http.MaxBytesReader(nil, res.Body, maxReportBytes)).Decode(&r); err != nil {
		return nil, fmt.Errorf("%s sent no gateway's report: %w", req.URL.Host, err)
	}
	if r.Health.Status == "" {
		return nil, fmt.Errorf("%s is not the admin port of a gateway: /status has no health", req.URL.Host)
	}
	return &r, nil
}

func statusURL(address string) (string, error) {
	full := strings.TrimSpace(address)
	if !strings.Contains(full, "://") {
		full = "http://" + full
	}
	full = strings.Replace(full, "://:", "://0.0.0.0:", 1)
	u, ok := netaddr.ParseHTTPURL(full)
	if !ok {
		return "", fmt.Errorf("admin address %q is neither host:port nor an HTTP URL", address)
	}
	// A port that listens on every address is reached on loopback.
	if net.ParseIP(u.Hostname()).IsUnspecified() {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/status") + "/status"
	return u.String(), nil
}
