package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport"
)

// maxProbeBody is how much of a probe's response is read.
const maxProbeBody = 64 << 10

// check probes a destination once. It dials anew each time: a connection that is
// already open says nothing of whether the endpoint still accepts any.
func (s *Settings) check(ctx context.Context, to destination) error {
	probe, opts := s.cfg.Probe, s.options(to)
	if s.cfg.Transport.ProxyProtocol {
		opts.Dial = withLocalProxyHeader(opts.Dial)
	}
	if probe.Type == "tcp" {
		conn, err := opts.Dial(ctx)
		if err != nil {
			return err
		}
		return conn.Close()
	}

	request := &wire.Request{Method: []byte("GET"), Target: []byte(probe.Path), Host: []byte(cmp.Or(probe.Host, to.host))}
	for _, name := range slices.Sorted(maps.Keys(probe.Headers)) {
		if field := wire.NewField(name, probe.Headers[name]); field.Kind != wire.Host {
			request.Fields = append(request.Fields, field)
		} else if probe.Host == "" {
			request.Host = field.Value
		}
	}
	if _, ok := request.Fields.Named([]byte("User-Agent")); !ok {
		request.Fields = append(request.Fields, wire.NewField("User-Agent", "gw-probe"))
	}
	judge := s.judgeHTTP
	if probe.Type == "grpc" {
		askHealth(request, probe.Service)
		judge, opts.H2C = judgeHealth, opts.TLS == nil
	}

	opts.WaitRoom = new(atomic.Int64)
	client := transport.New(opts)
	defer client.Close()
	deadline, _ := ctx.Deadline()
	call := &transport.Call{Request: request, Task: new(task.Task), Deadline: deadline, Silence: probe.Timeout}
	defer call.Task.Close()
	defer context.AfterFunc(ctx, func() { call.Task.Abort(task.Cancelled) })()
	err := call.Await(client.Send(call, time.Now()))
	if err == nil {
		err = judge(ctx, &call.Response)
		call.Response.Body.Close()
	}
	if errors.Is(err, wire.ErrTimeout) || task.IsAbort(err) {
		return context.DeadlineExceeded
	}
	return err
}

func (s *Settings) judgeHTTP(ctx context.Context, r *wire.Response) error {
	// Only the status counts. Reading on spares the endpoint a reset, and its
	// log an error, for every probe.
	_, _ = readSome(ctx, r.Body)
	if want := s.cfg.Probe.Statuses; slices.Contains(want, r.Status) || len(want) == 0 && 200 <= r.Status && r.Status < 400 {
		return nil
	}
	return statusError(r.Status)
}

// readSome reads a body of at most maxProbeBody.
func readSome(ctx context.Context, body wire.Download) (all []byte, err error) {
	for len(all) <= maxProbeBody && ctx.Err() == nil {
		p, err := body.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, p...)
	}
	return nil, cmp.Or(ctx.Err(), fmt.Errorf("the response is over %d bytes", maxProbeBody))
}
