package enqueue

import (
	"strings"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	httpsink "github.com/gw/gw/internal/signal/sink/http"
)

// routeSink is where a signal route sends its batches.
type routeSink struct {
	httpsink.Sink
	receiver string // as in queue.Settings
	inPool   func(origin string) bool
}

func newSink(b *action.Builder, r *action.Route) *routeSink {
	cfg, runtime := r.Config.Signal, b.Runtime
	s := &routeSink{Sink: httpsink.Sink{Config: cfg, Path: []byte(cfg.Path), Host: r.Rewrite.Host, Fields: rewrite.SortedFields(cfg.Headers)}}
	receiver := []string{cfg.Path, r.Config.RewriteHost}
	for _, e := range b.Config.Pools[r.Config.Pool].Endpoints {
		receiver = append(receiver, e.Address)
	}
	s.receiver = strings.Join(receiver, " ")
	if cfg.Service != "" {
		s.Fields = append(s.Fields, wire.NewField("Wow-Service", cfg.Service))
	}
	// The Via stops batches that loop back.
	s.Fields = append(s.Fields, rewrite.ViaField.With(append([]byte("1.1 "), runtime.ViaName...)))
	lifecycle.Use(b.Parts, r.Config.Pool, &s.Pool)
	lifecycle.Declare(b.Parts, lifecycle.Part[*status.SinkRecord]{
		Name: r.Config.Name,
		Open: func() (*status.SinkRecord, error) { return new(status.SinkRecord), nil },
		Use:  func(record *status.SinkRecord) { s.Record = record },
	})
	lifecycle.Declare(b.Parts, lifecycle.Part[*httpsink.Endpoints]{
		Name: r.Config.Name + " " + s.receiver, // what the last receiver asked for does not bind a new one
		Open: func() (*httpsink.Endpoints, error) { return new(httpsink.Endpoints), nil },
		Use:  func(known *httpsink.Endpoints) { s.Endpoints = known },
	})
	s.inPool = func(origin string) bool { return s.Pool.Has(origin) }
	return s
}
