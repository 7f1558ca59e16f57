// Package natssink publishes each signal to a JetStream stream.
package natssink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

const (
	headerFraming = len("NATS/1.0\r\nNats-Msg-Id: \r\n\r\n")
	framing       = headerFraming + sink.UUIDLength
	// window is the most messages of a batch that await their acknowledgement. A server drops what it has no room for.
	window = 1024
	// JetStream's codes for a message, or its headers, over the stream's limit.
	messageTooLarge, headersTooLarge = 10054, 10097
	// storeFailed is its code for a message that a stream did not store, as when it is full.
	storeFailed = 10077
	none        = -1
)

// New reads the files that cfg names, and connects to nothing.
func New(cfg *config.NATS, order sink.Order) (*sink.Clients, error) {
	_, err := signIn(cfg)
	return sink.NewClients(framing, func() sink.Client {
		return &client{cfg: cfg, order: order, message: nats.Msg{Subject: cfg.Subject, Header: nats.Header{nats.MsgIdHdr: {""}}}}
	}), err
}

type client struct {
	cfg   *config.NATS
	order sink.Order
	conn  *connection // nil until the first batch
	// first is the number of the batch's first signal on this connection. Replies go by it.
	first uint64
	// streamBytes is the stream's room for one message, or unlimited. It is 0 until a batch needs it.
	streamBytes int64

	// These are kept for their memory.
	message nats.Msg
	text    []byte
	ready   []int // signals that may be published
	next    []int // for each signal, the next one of its key, or none
	last    map[string]int
}

// Send implements sink.Client. A stream may fail one message and take the next,
// so a signal leaves only once the one before it with its key is acknowledged.
func (c *client) Send(ctx context.Context, signals []sink.Signal, outcomes []sink.Outcome) {
	if c.conn != nil && c.conn.IsClosed() {
		c.Close()
	}
	if c.conn == nil {
		var err error
		if c.conn, err = connect(ctx, c.cfg); err != nil {
			sink.Fill(outcomes, sink.Retry, causeOf(ctx, err))
			return
		}
	}
	c.conn.dialer.watch(ctx)
	defer c.conn.dialer.unwatch()
	sink.Fill(outcomes, sink.Postponed, nil)
	c.streamBytes = 0
	c.arrange(signals)
	failure := c.exchange(ctx, signals, outcomes)
	for i := range outcomes {
		if outcomes[i].Verdict == sink.Postponed {
			outcomes[i] = sink.Outcome{Verdict: sink.Retry, Cause: failure}
		}
	}
	c.first += uint64(len(signals))
}

// arrange fills ready and next.
func (c *client) arrange(signals []sink.Signal) {
	c.ready, c.next = c.ready[:0], slices.Grow(c.next[:0], len(signals))[:len(signals)]
	if c.order.Kept && c.last == nil {
		c.last = map[string]int{}
	}
	defer clear(c.last)
	for i := range signals {
		c.next[i] = none
		if !c.order.Kept {
			c.ready = append(c.ready, i)
			continue
		}
		key := c.order.KeyOf(&signals[i])
		if before, ok := c.last[string(key)]; ok {
			c.next[before] = i
		} else {
			c.ready = append(c.ready, i)
		}
		c.last[string(key)] = i
	}
}

// exchange sets the outcomes that it learns, and returns why there are no more.
func (c *client) exchange(ctx context.Context, signals []sink.Signal, outcomes []sink.Outcome) (failure *sink.Cause) {
	published, waiting := 0, 0
	end := func(i int, outcome sink.Outcome) {
		outcomes[i] = outcome
		if outcome.Verdict == sink.Retry {
			failure = outcome.Cause
		} else if c.next[i] != none {
			c.ready = append(c.ready, c.next[i])
		}
	}
	for {
		for ; failure == nil && published < len(c.ready) && waiting < window; published++ {
			switch err := c.publish(&signals[c.ready[published]], c.ready[published]); {
			case errors.Is(err, nats.ErrMaxPayload):
				end(c.ready[published], sink.Outcome{Verdict: sink.Refused, Cause: sink.Answer(0, err)})
			case err != nil:
				return causeOf(ctx, err)
			default:
				waiting++
			}
		}
		if waiting == 0 {
			return failure
		}
		reply, err := c.receive(ctx)
		if err != nil {
			return causeOf(ctx, err)
		}
		number, err := strconv.ParseUint(strings.TrimPrefix(reply.Subject, c.conn.inbox), 10, 64)
		i := number - c.first
		if err != nil || i >= uint64(len(signals)) || outcomes[i].Verdict != sink.Postponed {
			continue
		}
		if outcome, ok := c.outcomeOf(ctx, &signals[i], reply); ok {
			waiting--
			end(int(i), outcome)
		}
	}
}

func (c *client) publish(s *sink.Signal, index int) error {
	c.text = strconv.AppendUint(append(c.text[:0], c.conn.inbox...), c.first+uint64(index), 10)
	replyLen := len(c.text)
	c.text = appendID(c.text, s)
	text := string(c.text)
	c.message.Reply, c.message.Header[nats.MsgIdHdr][0], c.message.Data = text[:replyLen], text[replyLen:], s.Data
	defer func() { c.message.Data = nil }()
	return c.conn.PublishMsg(&c.message)
}

// appendID quotes an id that a header would change, since two ids that became equal would cost a signal.
func appendID(dst []byte, s *sink.Signal) []byte {
	if bytes.ContainsFunc(s.ID, func(r rune) bool { return r < ' ' }) || len(bytes.TrimSpace(s.ID)) < len(s.ID) {
		return strconv.AppendQuote(dst, string(s.ID))
	}
	return s.AppendID(dst)
}

func (c *client) receive(ctx context.Context) (*nats.Msg, error) {
	if len(c.conn.replies) > 0 {
		return <-c.conn.replies, nil
	}
	select {
	case reply := <-c.conn.replies:
		return reply, nil
	case err := <-c.conn.failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// outcomeOf reports false for a reply that is no stream's, as any subscriber may send.
func (c *client) outcomeOf(ctx context.Context, s *sink.Signal, reply *nats.Msg) (_ sink.Outcome, ok bool) {
	if len(reply.Data) == 0 && reply.Header.Get("Status") == "503" {
		return sink.Outcome{Verdict: sink.Retry, Cause: sink.Answer(0, fmt.Errorf("no stream takes the subject %q", c.cfg.Subject))}, true
	}
	if bytes.HasPrefix(reply.Data, []byte(`{"stream":"`)) && !bytes.Contains(reply.Data, []byte(`"error":`)) {
		return sink.Outcome{Verdict: sink.Delivered}, true // the usual one, spared a parse
	}
	var ack struct {
		Stream string
		Error  *struct {
			Code        int `json:"err_code"`
			Description string
		}
	}
	if json.Unmarshal(reply.Data, &ack) != nil || ack.Error == nil {
		return sink.Outcome{Verdict: sink.Delivered}, ack.Stream != "" && ack.Error == nil
	}
	cause := sink.Answer(ack.Error.Code, fmt.Errorf("%.200s", ack.Error.Description))
	if code := ack.Error.Code; code == messageTooLarge || code == headersTooLarge || code == storeFailed && c.neverFits(ctx, s, ack.Stream) {
		return sink.Outcome{Verdict: sink.Refused, Cause: cause}, true
	}
	return sink.Outcome{Verdict: sink.Retry, Cause: cause}, true
}

// causeOf names the end of ctx, and not what the closed socket led to.
func causeOf(ctx context.Context, err error) *sink.Cause {
	switch {
	case ctx.Err() != nil:
		return &sink.Cause{Err: ctx.Err()}
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrPermissionViolation):
		return sink.Answer(0, err)
	}
	return &sink.Cause{Err: err}
}

// Close implements sink.Client.
func (c *client) Close() {
	if c.conn != nil {
		c.conn.close()
		c.conn = nil
	}
}
