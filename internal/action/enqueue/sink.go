package enqueue

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/sink"
	httpsink "github.com/gw/gw/internal/signal/sink/http"
	"github.com/gw/gw/internal/signal/sink/kafka"
	natssink "github.com/gw/gw/internal/signal/sink/nats"
	"github.com/gw/gw/internal/signal/sink/s3"
)

// routeSink is where a signal route sends its batches.
type routeSink struct {
	sink.Sink
	// signal is the route's block, as its queue follows it.
	signal      config.Signal
	description string
	receiver    string                   // as in queue.Settings
	inPool      func(origin string) bool // or nil
}

func newSink(b *action.Builder, r *action.Route) *routeSink {
	build := newPoolSink
	if r.Config.Sink != "" {
		build = newNamedSink
	}
	s := build(b, r)
	cfg := b.Config.Sinks[r.Config.Sink] // the zero Sink for a pool
	s.signal.MaxBatchBytes = cmp.Or(s.signal.MaxBatchBytes, cfg.BatchBytes())
	return s
}

// newClients returns the kind of sink that cfg has, and its key.
func newClients(cfg config.Sink, order sink.Order) (clients *sink.Clients, kind string, err error) {
	switch {
	case cfg.Kafka != nil:
		clients, err = kafka.New(cfg.Kafka, order)
		return clients, "kafka", err
	case cfg.NATS != nil:
		clients, err = natssink.New(cfg.NATS, order)
		return clients, "nats", err
	}
	return s3.New(cfg.S3), "s3", nil
}

// newNamedSink gives each route its own clients, which outlive a reload that leaves the sink as it is.
func newNamedSink(b *action.Builder, r *action.Route) *routeSink {
	name, cfg := r.Config.Sink, b.Config.Sinks[r.Config.Sink]
	s := &routeSink{signal: *r.Config.Signal}
	order := sink.Order{Key: intake.ParsePointer(s.signal.Key), Kept: s.signal.Concurrency == 1}
	clients, kind, err := newClients(cfg, order)
	b.Faults.Add("sinks."+name+"."+kind, err)
	s.signal.Key = "" // one batch at a time keeps the order, so the queue needs no lanes
	s.description = fmt.Sprintf("sink %s (%s)", name, kind)
	settings, _ := json.Marshal(cfg) // it has only texts and flags
	s.receiver = fmt.Sprintf("%x", sha256.Sum256(settings))
	lifecycle.Declare(b.Parts, lifecycle.Part[*sink.Clients]{
		Name:  fmt.Sprintf("%s %s %q %t", r.Config.Name, s.receiver, order.Key, order.Kept),
		Open:  func() (*sink.Clients, error) { return clients, nil },
		Use:   func(running *sink.Clients) { s.Sink = running },
		Close: (*sink.Clients).Close,
	})
	return s
}

func newPoolSink(b *action.Builder, r *action.Route) *routeSink {
	cfg, runtime := r.Config.Signal, b.Runtime
	s := &httpsink.Sink{Config: cfg, Path: []byte(cfg.Path), Host: r.Rewrite.Host, Fields: rewrite.SortedFields(cfg.Headers)}
	route := &routeSink{Sink: s, signal: *cfg, description: fmt.Sprintf("pool %s, at %s", r.Config.Pool, cfg.Path)}
	receiver := []string{cfg.Path, r.Config.RewriteHost}
	for _, e := range b.Config.Pools[r.Config.Pool].Endpoints {
		receiver = append(receiver, e.Address)
	}
	route.receiver = strings.Join(receiver, " ")
	if cfg.Service != "" {
		s.Fields = append(s.Fields, wire.NewField("Wow-Service", cfg.Service))
	}
	// The Via stops batches that loop back.
	s.Fields = append(s.Fields, rewrite.ViaField.With(append([]byte("1.1 "), runtime.ViaName...)))
	lifecycle.Use(b.Parts, r.Config.Pool, &s.Pool)
	lifecycle.Declare(b.Parts, lifecycle.Part[*httpsink.Endpoints]{
		Name: r.Config.Name + " " + route.receiver, // what the last receiver asked for does not bind a new one
		Open: func() (*httpsink.Endpoints, error) { return new(httpsink.Endpoints), nil },
		Use:  func(known *httpsink.Endpoints) { s.Endpoints = known },
	})
	route.inPool = func(origin string) bool { return s.Pool.Has(origin) }
	return route
}
