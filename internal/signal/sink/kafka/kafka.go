// Package kafka produces each signal as a record.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

const (
	idHeader = "id"
	// framing is a record's own fields and gw's id. The key is not counted.
	framing = 24 + sink.UUIDLength
	// keptRecords is the most room for records that outlasts its batch. It is twice
	// the default max_batch, since a list grows to more than it is asked for.
	keptRecords = 16384
)

var errHungUp = errors.New("the broker hung up; if it goes on doing so, check tls and sasl")

// New reads the files that cfg names, and connects to nothing.
func New(cfg *config.Kafka, order sink.Order) (*sink.Clients, error) {
	_, err := sink.LoadTLS(cfg.TLS)
	return sink.NewClients(framing, func() sink.Client { return &client{cfg: cfg, order: order} }), err
}

type client struct {
	cfg      *config.Kafka
	order    sink.Order
	producer *kgo.Client // nil until the first batch

	// These are kept for their memory.
	records []record
	ids     []byte

	// The library calls back from one goroutine at a time.
	left     atomic.Int64
	finished chan struct{}
	failures map[*kgo.Record]error
	giveUp   context.CancelFunc
}

type record struct {
	kgo.Record
	headers [1]kgo.RecordHeader
}

// Send implements sink.Client. Nothing leaves before the Flush, and the first failure
// ends the records that have not left, so keys keep their order.
func (c *client) Send(ctx context.Context, signals []sink.Signal, outcomes []sink.Outcome) {
	if err := c.connect(); err != nil {
		sink.Fill(outcomes, sink.Retry, &sink.Cause{Err: err})
		return
	}
	c.makeRecords(signals)
	defer c.forgetRecords()
	producing, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	c.giveUp = giveUp
	c.left.Store(int64(len(signals)))
	finish := c.finish
	for i := range c.records {
		c.producer.TryProduce(producing, &c.records[i].Record, finish)
	}
	timeout := c.producer.Flush(ctx)
	if timeout != nil {
		c.Close() // the only way to end a record that a broker may have
	}
	<-c.finished
	c.setOutcomes(outcomes, timeout)
}

func (c *client) connect() error {
	if c.producer != nil {
		return nil
	}
	opts, err := options(c.cfg)
	if err != nil {
		return err
	}
	c.finished, c.failures = make(chan struct{}, 1), map[*kgo.Record]error{}
	c.producer, err = kgo.NewClient(opts...)
	return err
}

func (c *client) makeRecords(signals []sink.Signal) {
	c.records = slices.Grow(c.records, len(signals))[:len(signals)]
	now := time.Now() // by the time of acceptance, retention could delete a backlog as it arrives
	for i := range signals {
		s, r := &signals[i], &c.records[i]
		start := len(c.ids)
		c.ids = s.AppendID(c.ids)
		r.headers[0].Key, r.headers[0].Value = idHeader, c.ids[start:]
		r.Topic, r.Timestamp, r.Key, r.Value, r.Headers = c.cfg.Topic, now, c.order.KeyOf(s), s.Data, r.headers[:]
	}
}

func (c *client) forgetRecords() {
	clear(c.records)
	clear(c.failures)
	c.records, c.ids = c.records[:0], c.ids[:0]
	if cap(c.records) > keptRecords {
		c.records, c.ids = nil, nil
	}
}

func (c *client) finish(r *kgo.Record, err error) {
	if err != nil {
		c.failures[r] = err
		c.giveUp() // or a later record of its key, which the library does not have yet, could pass it
	}
	if c.left.Add(-1) == 0 {
		c.finished <- struct{}{}
	}
}

// setOutcomes gives the records that gw itself has ended the outcome of the one that it ended them for.
func (c *client) setOutcomes(outcomes []sink.Outcome, timeout error) {
	sink.Fill(outcomes, sink.Delivered, nil)
	if len(c.failures) == 0 {
		return
	}
	last := sink.Outcome{Verdict: sink.Retry, Cause: &sink.Cause{Err: cmp.Or(timeout, context.Canceled)}}
	var lastErr error
	for i := range outcomes {
		err := c.failures[&c.records[i].Record]
		if err == nil {
			continue
		}
		if !errors.Is(err, lastErr) && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
			last, lastErr = outcomeOf(err, c.cfg.Topic), err
		}
		outcomes[i] = last
	}
}

// outcomeOf takes only a record's size for its own fault. A broker judges all
// records of a partition together, so the queue halves the batch to find it.
func outcomeOf(err error, topic string) sink.Outcome {
	answer, answered := errors.AsType[*kerr.Error](err)
	if !answered {
		if errors.Is(err, io.EOF) {
			err = errHungUp
		} else if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed // without the library's account of its retries
		}
		return sink.Outcome{Verdict: sink.Retry, Cause: &sink.Cause{Err: err}}
	}
	cause := sink.Answer(int(answer.Code), fmt.Errorf("%s, for topic %q", answer.Message, topic))
	switch answer {
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		cause.TooLarge = true
		return sink.Outcome{Verdict: sink.Split, Cause: cause}
	case kerr.InvalidRecord: // such as one with no key on a compacted topic, which may be the config's fault
		return sink.Outcome{Verdict: sink.Suspect, Cause: cause}
	}
	return sink.Outcome{Verdict: sink.Retry, Cause: cause}
}

// Close implements sink.Client.
func (c *client) Close() {
	if c.producer != nil {
		c.producer.Close()
		c.producer = nil
	}
}
