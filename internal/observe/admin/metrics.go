package admin

import (
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/VictoriaMetrics/metrics"
	"github.com/valyala/fasthttp"

	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/status"
)

const (
	counter   = "counter"
	gauge     = "gauge"
	histogram = "histogram"
)

// serveMetrics keeps no registry: every gw_ series comes from the report, so
// none outlives its route, pool or endpoint.
func (s *Server) serveMetrics(ctx *fasthttp.RequestCtx, r *Report) {
	ctx.SetContentType("text/plain; version=0.0.4; charset=utf-8")
	writeMetrics(ctx, r)
	if s.src.Metrics != nil {
		s.src.Metrics(ctx)
	}
	metrics.WriteProcessMetrics(ctx)
	metrics.WriteFDMetrics(ctx)
}

func writeMetrics(w io.Writer, r *Report) {
	writeGatewayMetrics(w, &r.Snapshot)
	writeHealthMetrics(w, &r.Health)
	writeTLSMetrics(w, r.TLSListeners)
	writeRouteMetrics(w, r.Routes)
	writeTunnelMetrics(w, r.Tunnels)
	writeWaitMetrics(w, r.Waits)
	WriteSamples(w, r.Samples)
	writePoolMetrics(w, r.Pools)
	writeStoreMetrics(w, r.Store)
	writeQueueMetrics(w, r.Queues, r.Orphans)
}

func writeResourceMetrics(w io.Writer, r *status.Resources) {
	family(w, "gw_buffer_bytes", gauge, "Memory that request bodies hold.").value(float64(r.BufferBytes))
	family(w, "gw_buffer_max_bytes", gauge, "The limit on memory for request bodies.").value(float64(r.MaxBufferBytes))
	ended := family(w, "gw_buffer_requests_ended_total", counter, "Requests ended to keep to that limit, by reason.")
	ended.with("reason", "full").count(r.BufferRefused)
	ended.with("reason", "stalled").count(r.BufferEvicted)
	shares := familiesOf(w, r.Memory[:], func(m series, s *status.MemoryShare) series { return m.with("share", s.Name) })
	shares.write("gw_memory_bytes", gauge, "Memory that a share of the budget holds.", func(m series, s *status.MemoryShare) { m.value(float64(s.Used)) })
	shares.write("gw_memory_max_bytes", gauge, "The size of the share.", func(m series, s *status.MemoryShare) { m.value(float64(s.Max)) })
	shares.count("gw_memory_shortages_total", counter, "Clients refused or cut because the share was full.", func(s *status.MemoryShare) uint64 { return s.Evicted + s.Refused })
	family(w, "gw_descriptors_reserved", gauge, "File descriptors that clients cannot take.").value(float64(r.ReservedDescriptors))
	family(w, "gw_descriptor_shortages_total", counter, "Connections and commands that found only the reserve free.").count(r.DescriptorShortages)
	family(w, "gw_connections_reclaimed_total", counter, "Idle or stalled client connections closed for their descriptors.").count(r.ReclaimedConnections)
}

func writeGatewayMetrics(w io.Writer, s *status.Snapshot) {
	family(w, "gw_build_info", gauge, "Always 1, with the build in its labels.").
		with("version", s.Version).with("go_version", runtime.Version()).count(1)
	family(w, "gw_commands_inflight", gauge, "Commands in flight.").value(float64(s.Inflight))
	family(w, "gw_commands_max_inflight", gauge, "The limit on commands in flight.").value(float64(s.MaxInflight))
	family(w, "gw_connections", gauge, "Open client connections.").value(float64(s.Connections))
	family(w, "gw_connections_refused_total", counter, "Client connections closed at the limit.").count(s.RefusedConnections)
	writeResourceMetrics(w, &s.Resources)
	family(w, "gw_log_lines_dropped_total", counter, "Log lines that could not be written.").count(s.LogLinesDropped)
	spans := family(w, "gw_spans_dropped_total", counter, "Spans that no collector has, by reason.")
	spans.with("reason", "not_taken").count(s.SpansDropped.NotTaken)
	spans.with("reason", "queue_full").count(s.SpansDropped.QueueFull)
	reloads := family(w, "gw_config_reloads_total", counter, "Config reloads, by result.")
	reloads.with("result", "error").count(s.Reload.Failed)
	reloads.with("result", "ok").count(s.Reload.OK)
	family(w, "gw_config_last_reload_failed", gauge, "1 while the former config serves because the last reload failed.").
		flag(s.Reload.Error != "")
	family(w, "gw_upgrades_failed_total", counter, "Changes to a new binary that failed.").count(s.Upgrade.Failed)
	family(w, "gw_upgrade_drain_failed", gauge, "1 if the process that this one replaced cut off connections or dropped signals.").
		flag(s.Upgrade.Former != nil && s.Upgrade.Former.Error != "")
}

func writeHealthMetrics(w io.Writer, r *health.Report) {
	family(w, "gw_ready", gauge, "1 while /readyz passes.").flag(r.Ready)
	family(w, "gw_live", gauge, "1 while /livez passes.").flag(r.Live)
	family(w, "gw_health", gauge, "Health of the whole: 0 UP, 1 DEGRADED, 2 DOWN.").value(float64(r.Status.Rank()))
	components := family(w, "gw_component_health", gauge, "Health of a component: 0 UP, 1 DEGRADED, 2 DOWN.")
	for _, c := range r.Components {
		components.with("kind", c.Kind).with("name", c.Name).value(float64(c.Status.Rank()))
	}
}

func writeRouteMetrics(w io.Writer, routes []status.Route) {
	each := familiesOf(w, routes, func(m series, r *status.Route) series { return m.with("route", r.Name).with("pool", r.Pool) })
	each.write("gw_requests_total", counter, "Finished requests, by status.",
		func(m series, r *status.Route) { countBy(m, "code", withUsualErrors(r.Codes)) })
	each.count("gw_request_errors_total", counter, "Requests that ended in a 5xx, a cut response or a gRPC server error.", func(r *status.Route) uint64 { return r.Errors })
	each.write("gw_request_outcomes_total", counter, "Finished requests, by how they ended.",
		func(m series, r *status.Route) { countBy(m, "outcome", r.Outcomes) })
	each.write("gw_request_duration_seconds", histogram, "Time that a request spent in gw.",
		func(m series, r *status.Route) { m.histogram(r.Duration) })
	each.write("gw_command_overhead_seconds", histogram, "Time that gw itself added to a command.",
		func(m series, r *status.Route) { m.histogram(r.Overhead) })
}

// withUsualErrors starts their series at 0: rate() sees no rise in a series' first sample.
func withUsualErrors(codes map[int]uint64) map[int]uint64 {
	all := map[int]uint64{500: 0, 502: 0, 503: 0, 504: 0}
	maps.Copy(all, codes)
	return all
}

func writePoolMetrics(w io.Writer, pools []status.Pool) {
	type poolEndpoint struct {
		pool string
		*status.Endpoint
	}
	var endpoints []poolEndpoint
	denied := family(w, "gw_pool_retries_denied_total", counter, "Retries that the pool's budget refused.")
	for i := range pools {
		denied.with("pool", pools[i].Name).count(pools[i].RetriesDenied)
		for j := range pools[i].Endpoints {
			endpoints = append(endpoints, poolEndpoint{pools[i].Name, &pools[i].Endpoints[j]})
		}
	}

	each := familiesOf(w, endpoints, func(m series, e *poolEndpoint) series { return m.with("pool", e.pool).with("endpoint", e.Address) })
	each.write("gw_endpoint_state", gauge, "1 for the state that an endpoint is in, 0 for the others.", func(m series, p *poolEndpoint) {
		for _, state := range [...]string{status.Active, status.Down, status.Ejected, status.Warming} {
			m.with("state", state).flag(p.State == state)
		}
	})
	each.gauge("gw_endpoint_health", "Health of an endpoint: 0 UP, 1 DEGRADED, 2 DOWN.", func(p *poolEndpoint) float64 { return float64(health.Status(p.Health).Rank()) })
	each.gauge("gw_endpoint_inflight", "Attempts in flight.", func(p *poolEndpoint) float64 { return float64(p.Inflight) })
	each.gauge("gw_endpoint_latency_seconds", "The picker's average time to the response head.", func(p *poolEndpoint) float64 { return p.Latency })
	// Not _fail_count: Prometheus keeps that suffix for histograms.
	each.gauge("gw_endpoint_fails", "The health pool's fail count.", func(p *poolEndpoint) float64 { return float64(p.FailCount) })
	each.gauge("gw_endpoint_connections", "Open connections to an endpoint.", func(p *poolEndpoint) float64 { return float64(p.Connections) })
	each.count("gw_endpoint_attempts_total", counter, "Attempts that have ended.", func(p *poolEndpoint) uint64 { return p.Attempts })
	each.count("gw_endpoint_failures_total", counter, "Attempts that failed.", func(p *poolEndpoint) uint64 { return p.Failures })
	each.count("gw_endpoint_retries_total", counter, "Attempts that were followed by another.", func(p *poolEndpoint) uint64 { return p.Retries })
	each.count("gw_endpoint_hedges_total", counter, "Attempts so slow that a second endpoint got the command too.", func(p *poolEndpoint) uint64 { return p.Hedges })
	each.count("gw_endpoint_shed_total", counter, "Attempts that gw refused because too many waited for a connection.", func(p *poolEndpoint) uint64 { return p.Shed })
	each.count("gw_endpoint_ejections_total", counter, "Ejections from the pool.", func(p *poolEndpoint) uint64 { return p.Ejections })
}

func writeQueueMetrics(w io.Writer, queues []status.Queue, orphans []status.Orphan) {
	each := familiesOf(w, queues, func(m series, q *status.Queue) series { return m.with("route", q.Route) })
	each.count("gw_signals_accepted_total", counter, "Signals taken into a queue.", func(q *status.Queue) uint64 { return q.Accepted })
	each.count("gw_signals_delivered_total", counter, "Signals that the upstream took.", func(q *status.Queue) uint64 { return q.Delivered })
	each.write("gw_signals_dropped_total", counter, "Accepted signals that were given up, by reason.",
		func(m series, q *status.Queue) { countBy(m, "reason", q.Dropped) })
	each.write("gw_signals_rejected_total", counter, "Signals that were never accepted, by reason.",
		func(m series, q *status.Queue) { countBy(m, "reason", q.Rejected) })
	each.count("gw_signals_pending", gauge, "Signals that are queued or being sent.", func(q *status.Queue) uint64 { return q.Pending })
	each.count("gw_signals_retrying", gauge, "Pending signals that await a retry.", func(q *status.Queue) uint64 { return q.Retrying })
	each.count("gw_signals_parked", gauge, "Pending signals that the sink fails while it takes others.", func(q *status.Queue) uint64 { return q.Parked })
	each.gauge("gw_signals_spool_max_bytes", "The limit on a route's spool; 0 if it has none.", func(q *status.Queue) float64 { return float64(q.SpoolMaxBytes) })
	each.gauge("gw_signals_held_bytes", "Bytes held for pending signals.", func(q *status.Queue) float64 { return float64(q.Bytes) })
	spooled := family(w, "gw_signals_spool_bytes", gauge, "Bytes on disk for pending signals, those of removed routes included.")
	for i := range queues {
		spooled.with("route", queues[i].Route).value(float64(queues[i].SpoolBytes))
	}
	for _, orphan := range orphans {
		if !slices.ContainsFunc(queues, func(q status.Queue) bool { return q.Route == orphan.Route }) {
			spooled.with("route", orphan.Route).value(float64(orphan.Bytes))
		}
	}
	each.gauge("gw_signals_oldest_seconds", "Age of the oldest pending signal.", func(q *status.Queue) float64 { return q.OldestAge })
	each.gauge("gw_signals_origins", "Origins that have a queue.", func(q *status.Queue) float64 { return float64(q.Origins) })
	each.count("gw_signals_batch_retries_total", counter, "Batches that were sent again.", func(q *status.Queue) uint64 { return q.Retries })
	each.count("gw_signals_dead_lettered_total", counter, "Dropped signals written to the dead-letter file.", func(q *status.Queue) uint64 { return q.DeadLettered })
	each.count("gw_signals_dead_letter_errors_total", counter, "Dropped signals that could not be written to the dead-letter file.", func(q *status.Queue) uint64 { return q.DeadLetterErrors })
	each.write("gw_signals_batch_size", histogram, "Signals in a batch.",
		func(m series, q *status.Queue) { m.histogram(q.BatchSize) })
	each.write("gw_signals_wait_seconds", histogram, "Time from a signal's acceptance to its delivery.",
		func(m series, q *status.Queue) { m.histogram(q.Wait) })
}

func writeTLSMetrics(w io.Writer, listeners []status.TLSListener) {
	expiry := family(w, "gw_certificate_expiry_timestamp_seconds", gauge, "When the certificate for a name expires, in Unix time.")
	for _, l := range listeners {
		for _, cert := range l.Certificates {
			if !cert.NotAfter.IsZero() {
				expiry.with("listener", l.Name).with("name", cert.Name).value(float64(cert.NotAfter.Unix()))
			}
		}
	}
	failed := family(w, "gw_tls_handshake_errors_total", counter, "TLS handshakes with clients that failed, by reason.")
	for _, l := range listeners {
		countBy(failed.with("listener", l.Name), "reason", l.HandshakeErrors)
	}
	withHTTP3 := slices.DeleteFunc(slices.Clone(listeners), func(l status.TLSListener) bool { return l.HTTP3 == nil })
	each := familiesOf(w, withHTTP3, func(m series, l *status.TLSListener) series { return m.with("listener", l.Name) })
	each.count("gw_http3_connections", gauge, "Open HTTP/3 connections from clients.", func(l *status.TLSListener) uint64 { return uint64(l.HTTP3.Connections) })
	each.count("gw_http3_requests_total", counter, "Requests that came over HTTP/3.", func(l *status.TLSListener) uint64 { return l.HTTP3.Requests })
}

func writeWaitMetrics(w io.Writer, waits []status.Wait) {
	each := familiesOf(w, waits, func(m series, s *status.Wait) series { return m.with("route", s.Route) })
	each.count("gw_commands_awaiting", gauge, "Clients that wait for a reply.", func(s *status.Wait) uint64 { return uint64(s.Waiting) })
	each.count("gw_waits_timed_out_total", counter, "Clients that got the 202 because no reply came in time.", func(s *status.Wait) uint64 { return s.TimedOut })
	each.count("gw_waits_skipped_total", counter, "Clients that a limit kept from waiting.", func(s *status.Wait) uint64 { return s.Skipped })
	each.count("gw_replies_ignored_total", counter, "Replies with an unknown, late or repeated id.", func(s *status.Wait) uint64 { return s.Ignored })
}

func writeStoreMetrics(w io.Writer, s *status.Store) {
	if s == nil {
		return
	}
	family(w, "gw_store_up", gauge, "1 while the store takes writes.").flag(s.Up)
	family(w, "gw_store_round_trips_total", counter, "Round trips to the store for requests.").count(s.RoundTrips)
	family(w, "gw_store_failures_total", counter, "Steps for requests that the store did not take.").count(s.Failures)
	family(w, "gw_store_unwritten", gauge, "Ends of keyed commands that wait for the store to return.").value(float64(s.Unwritten))
	family(w, "gw_idempotency_running", gauge, "Keyed commands that this replica runs.").value(float64(s.Running))
	family(w, "gw_idempotency_replays_total", counter, "Repeats that found the end of their command in the store.").count(s.Replays)
}
