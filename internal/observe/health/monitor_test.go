package health

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a serving gateway with a required pool of two, one signal route, the
// default thresholds and a clock that tick moves.
type rig struct {
	status.Snapshot
	pool    *status.Pool
	queue   *status.Queue
	limits  config.Health
	now     time.Time
	monitor *Monitor
}

func newRig() *rig {
	var c config.Config
	c.SetDefaults()
	r := &rig{limits: c.Health, now: time.Unix(1e9, 0), Snapshot: status.Snapshot{
		Serving: true, MaxInflight: 100,
		Routes: []status.Route{{Name: "orders", Outcomes: map[string]uint64{}}},
		Queues: []status.Queue{{Route: "events"}},
		Pools: []status.Pool{{Name: "app", Required: true, Endpoints: []status.Endpoint{
			{Address: "a:1", State: status.Active, Health: "UP"},
			{Address: "b:1", State: status.Active, Health: "UP"},
		}}},
	}}
	r.pool, r.queue, r.monitor = &r.Pools[0], &r.Queues[0], NewMonitor(r.now, r.limits)
	r.tick()
	return r
}

func (r *rig) tick() {
	r.now = r.now.Add(r.limits.SampleInterval)
	r.monitor.Sample(r.now, &r.Snapshot, r.limits)
}

func (r *rig) endpoints(a, b string) { r.pool.Endpoints[0].Health, r.pool.Endpoints[1].Health = a, b }

func (r *rig) expect(t *testing.T, want Status, ready bool, reason string) {
	t.Helper()
	got := r.monitor.Judge(r.now, &r.Snapshot, r.limits)
	if got.Status != want || got.Ready != ready || !got.Live || !strings.Contains(got.Worst().String(), reason) {
		t.Errorf("got %+v\nwant %s, ready %v, live, with %q", got, want, ready, reason)
	}
}

func TestWhatCountsAtOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*rig)
		want   Status
		ready  bool
		reason string
	}{
		"nothing wrong":      {func(*rig) {}, Up, true, ""},
		"starting":           {func(r *rig) { r.Serving = false }, Down, false, "not open"},
		"draining":           {func(r *rig) { r.Serving, r.Draining = false, true }, Down, false, "draining"},
		"one endpoint down":  {func(r *rig) { r.endpoints("DOWN", "UP") }, Degraded, true, "1 of 2 endpoints not UP (a:1)"},
		"last one degraded":  {func(r *rig) { r.endpoints("DEGRADED", "DOWN") }, Degraded, true, "2 of 2 endpoints not UP (b:1; a:1)"},
		"one ejected":        {func(r *rig) { r.pool.Endpoints[0].State = status.Ejected }, Degraded, true, "a:1"},
		"required pool down": {func(r *rig) { r.endpoints("DOWN", "DOWN") }, Down, false, "pool app is DOWN"},
		"other pool down":    {func(r *rig) { r.endpoints("DOWN", "DOWN"); r.pool.Required = false }, Down, true, "pool app is DOWN"},
		"empty pool":         {func(r *rig) { r.pool.Endpoints = nil }, Down, false, "no endpoints"},
		"joining":            {func(r *rig) { r.pool.Joining = true }, Down, false, "not yet resolved"},
		"other pool joining": {func(r *rig) { r.pool.Joining, r.pool.Required = true, false }, Degraded, true, "not yet resolved"},
		"joining, not awaited": {func(r *rig) {
			r.pool.Joining, r.pool.Endpoints, r.limits.DiscoveryRequired = true, nil, new(false)
		}, Degraded, true, "not yet resolved"},
		"spool at 79%":      {func(r *rig) { r.queue.SpoolBytes, r.queue.SpoolMaxBytes = 79, 100 }, Up, true, ""},
		"spool at 80%":      {func(r *rig) { r.queue.SpoolBytes, r.queue.SpoolMaxBytes = 80, 100 }, Degraded, true, "holds 80 B of 100 B (80%)"},
		"no room":           {func(r *rig) { r.queue.Rejected = map[string]uint64{"queue_full": 3} }, Degraded, true, "3 signals got 429"},
		"no time":           {func(r *rig) { r.queue.Rejected = map[string]uint64{"too_slow": 3} }, Degraded, true, "3 signals got 429"},
		"no more origins":   {func(r *rig) { r.queue.Rejected = map[string]uint64{"too_many_origins": 3} }, Degraded, true, "3 signals got 429"},
		"paused":            {func(r *rig) { r.queue.Paused, r.queue.Pending = true, 57 }, Degraded, true, "former process has drained, with 57 waiting"},
		"sink hangs":        {func(r *rig) { r.queue.SendingAge = 6 }, Degraded, true, "not responded to a batch for 6s"},
		"one batch is slow": {func(r *rig) { r.queue.SendingAge, r.queue.Delivered = 6, 1 }, Up, true, ""},
		"only parked signals fail": {func(r *rig) {
			r.queue.Pending, r.queue.Parked, r.queue.ParkedCause = 1, 1, "answered 500"
			r.queue.SinkFailure = status.SinkFailure{Cause: "answered 500", Since: r.now.Add(-time.Hour), Last: r.now}
		}, Degraded, true, "1 signals are parked: the sink answered 500"},
		"store for keys":     {func(r *rig) { r.Store = &status.Store{Error: "x", ForKeys: true} }, Degraded, true, "away, and commands with an idempotency key get 503: x"},
		"store for limits":   {func(r *rig) { r.Store = &status.Store{Error: "x", ForLimits: true} }, Degraded, true, "away, and this replica counts"},
		"look-up failed":     {func(r *rig) { r.pool.DiscoveryError = "no such host" }, Degraded, true, "no such host"},
		"reload failed":      {func(r *rig) { r.Reload.Error = "bad" }, Up, true, ""},
		"hand-over in grace": {func(r *rig) { r.Reload.Handover, r.pool.Handover = r.now.Add(-time.Minute), r.now.Add(-time.Minute) }, Up, true, ""},
		"config not drained": {func(r *rig) { r.Reload.Handover = r.now.Add(-61 * time.Second) }, Degraded, true, "replaced 1m1s ago"},
		"member not drained": {func(r *rig) { r.pool.Handover = r.now.Add(-61 * time.Second) }, Degraded, true, "removed 1m1s ago"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig()
			tc.change(r)
			r.expect(t, tc.want, tc.ready, tc.reason)
		})
	}
}

func TestSaturationAndLagWaitForASample(t *testing.T) {
	for reason, set := range map[string]func(r *rig, below int){
		"90 of at most 100":         func(r *rig, below int) { r.Inflight = int64(90 - below) },
		"10000 signals are pending": func(r *rig, below int) { r.queue.Pending = uint64(10000 - below) },
	} {
		r := newRig()
		set(r, 0)
		r.expect(t, Up, true, "")
		r.tick()
		r.expect(t, Degraded, true, reason)
		set(r, 1)
		r.tick()
		r.expect(t, Up, true, "")
	}
}

func TestRetriesDegradeWhileManyOrGrowing(t *testing.T) {
	r := newRig()
	r.queue.Retrying = 60
	r.tick()
	r.expect(t, Degraded, true, "grew from 0 to 60")
	r.tick()
	r.expect(t, Up, true, "")

	r.queue.DeadLettered = 40
	for range 7 { // the window, both ends included
		r.tick()
		r.expect(t, Degraded, true, "100 signals await a retry or were dead-lettered")
	}
	r.tick()
	r.expect(t, Up, true, "")

	r.queue.Retrying, r.queue.DeadLettered = 0, 0 // a new route of the same name
	r.tick()
	r.expect(t, Up, true, "")
}

func TestUnwrittenDeadLettersDegradeForAWindow(t *testing.T) {
	r := newRig()
	r.queue.DeadLetterErrors, r.queue.DeadLetterError = 3, "disk full"
	for range 7 {
		r.expect(t, Degraded, true, "3 dead letters could not be written: disk full")
		r.tick()
	}
	r.expect(t, Up, true, "")
}

func TestOnlyAStallOfTheGatewayFailsLiveness(t *testing.T) {
	for name, tc := range map[string]struct {
		step  func(r *rig, e *status.Endpoint, i int)
		stall string
	}{
		"streams stay open":      {func(*rig, *status.Endpoint, int) {}, ""},
		"upgrades keep opening":  {func(r *rig, e *status.Endpoint, _ int) { e.Attempts++; r.Upgrades++ }, ""},
		"commands pile up":       {func(r *rig, e *status.Endpoint, _ int) { e.Attempts++; r.Inflight++ }, "no request has finished"},
		"requests finish":        {func(r *rig, e *status.Endpoint, _ int) { e.Attempts++; r.Routes[0].Outcomes["answered"]++ }, ""},
		"outage":                 {func(_ *rig, e *status.Endpoint, _ int) { e.Attempts++; e.Failures++ }, ""},
		"retried on a status":    {func(_ *rig, e *status.Endpoint, _ int) { e.Attempts++; e.Retries++ }, ""},
		"backlog of signals":     {func(r *rig, e *status.Endpoint, _ int) { e.Attempts++; r.queue.Accepted++ }, ""},
		"nothing in flight":      {func(r *rig, e *status.Endpoint, _ int) { e.Attempts++; r.Inflight = 0 }, ""},
		"one response, then not": {func(_ *rig, e *status.Endpoint, _ int) { e.Attempts = 1 }, ""},
		"responses go nowhere":   {func(_ *rig, e *status.Endpoint, _ int) { e.Attempts++ }, "no request has finished"},
		"reload never ends": {func(r *rig, _ *status.Endpoint, i int) {
			if i == 0 {
				r.Reload.Running = r.now.Add(r.limits.SampleInterval)
			}
		}, "a reload has been running for 3m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig()
			r.Inflight = 50
			r.Routes[0].Outcomes["answered"]++
			r.tick()
			for i := range 19 { // the last is stall_timeout after the first
				if stall := r.monitor.Stall(r.now); stall != "" {
					t.Fatalf("stalled after %d samples: %s", i, stall)
				}
				tc.step(r, &r.pool.Endpoints[0], i)
				r.tick()
			}
			stall := r.monitor.Stall(r.now)
			if (stall == "") != (tc.stall == "") || !strings.Contains(stall, tc.stall) {
				t.Errorf("stall %q, want %q", stall, tc.stall)
			}
			if got := r.monitor.Judge(r.now, &r.Snapshot, r.limits); got.Live != (stall == "") || got.Ready != got.Live {
				t.Errorf("report %+v", got)
			}

			r.Routes[0].Outcomes["answered"]++
			r.Reload.Running = time.Time{}
			r.tick()
			r.expect(t, Up, true, "")
		})
	}
}
