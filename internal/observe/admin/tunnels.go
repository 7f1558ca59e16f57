package admin

import (
	"cmp"
	"io"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/gw/gw/internal/observe/status"
)

func writeTunnelMetrics(w io.Writer, tunnels []status.Tunnel) {
	if len(tunnels) == 0 {
		return
	}
	each := familiesOf(w, tunnels, func(m series, t *status.Tunnel) series {
		return m.with("listener", t.Listener).with("route", t.Route).with("pool", t.Pool)
	})
	each.gauge("gw_tcp_connections", "Open connections of a tcp listener or a passthrough route.", func(t *status.Tunnel) float64 { return float64(t.Open) })
	each.write("gw_tcp_connections_ended_total", counter, "Such connections that have ended, by outcome.",
		func(m series, t *status.Tunnel) { countBy(m, "outcome", t.Outcomes) })
	each.count("gw_tcp_received_bytes_total", counter, "Bytes from their clients.", func(t *status.Tunnel) uint64 { return t.Received })
	each.count("gw_tcp_sent_bytes_total", counter, "Bytes to their clients.", func(t *status.Tunnel) uint64 { return t.Sent })
}

func tunnelRows(tunnels []status.Tunnel) (rows [][]string) {
	for _, t := range tunnels {
		rows = append(rows, []string{
			cmp.Or(t.Listener, t.Route), t.Pool, strconv.FormatInt(t.Open, 10), humanize.IBytes(t.Received), humanize.IBytes(t.Sent), byReason(t.Outcomes),
		})
	}
	return rows
}

// passthroughRoutes returns their names. Such a route is listed for requests only once it has refused one.
func passthroughRoutes(tunnels []status.Tunnel) map[string]bool {
	names := map[string]bool{}
	for _, t := range tunnels {
		names[t.Route] = true
	}
	return names
}
