package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// client is a bare HTTP/1.1 connection.
type client struct {
	net.Conn
	in      *bufio.Reader
	closing bool // the last response said so
}

func newClient(c net.Conn) *client { return &client{Conn: c, in: bufio.NewReaderSize(c, 512)} }

func dial(address string, life time.Duration) (*client, error) {
	c, err := net.DialTimeout("tcp", address, 10*time.Second)
	if err != nil {
		return nil, err
	}
	return newClient(c), c.SetDeadline(time.Now().Add(life))
}

func post(path, contentType, body string) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", path, contentType, len(body), body)
}

var smallRequest = post(smallCommand.path, "application/json", jsonBody(smallBody))

// status reads one whole response.
func (c *client) status() (int, error) {
	res, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	c.closing = res.Close
	_, err = io.Copy(io.Discard, res.Body)
	return res.StatusCode, err
}

// expect reads one response, which must have this status.
func (c *client) expect(want int) error {
	status, err := c.status()
	if err == nil && status != want {
		err = fmt.Errorf("status %d, want %d", status, want)
	}
	return err
}

func (c *client) roundTrip(request []byte, want int) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	return c.expect(want)
}

// pace sends small commands on a fixed schedule. Each latency runs from when
// its request was due, not from when a connection was free, so a stall counts
// against every request that it holds up (no coordinated omission).
func pace(ctx context.Context, address string, l load, d time.Duration) (t tally, err error) {
	// The schedule sleeps in a system call, as Go's timers are a millisecond
	// coarse; the responses are read on a second P meanwhile.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	type lane struct {
		*client
		due chan time.Time
	}
	var (
		mu        sync.Mutex // guards t and latencies
		latencies []float64
		readers   sync.WaitGroup
		free      = make(chan lane, l.connections)
	)
	request := smallRequest
	if len(l.calls) > 0 {
		request = post(l.calls[0].path, "application/json", l.calls[0].body())
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer readers.Wait()
	defer fail(nil)
	for range l.connections {
		c, err := dial(address, d+30*time.Second)
		if err != nil {
			return tally{}, err
		}
		defer c.Close()
		n := lane{c, make(chan time.Time, 1)}
		free <- n
		readers.Go(func() {
			for {
				status, err := n.status()
				if err != nil || len(n.due) == 0 {
					fail(errors.Join(errors.New("a connection broke"), err))
					return
				}
				took := time.Since(<-n.due)
				mu.Lock()
				latencies = append(latencies, float64(took.Microseconds()))
				if status < 400 {
					t.Succeeded++
				} else {
					t.Refused++
				}
				mu.Unlock()
				free <- n
			}
		})
	}
	began, total := time.Now(), int(float64(l.rate)*d.Seconds())
	for i := range total + l.connections { // the last turns only wait for the responses
		var n lane
		select {
		case n = <-free:
		case <-ctx.Done():
			return tally{}, context.Cause(ctx)
		}
		if i >= total {
			continue
		}
		due := began.Add(time.Duration(i) * time.Second / time.Duration(l.rate))
		for wait := time.Until(due); wait > 0; wait = time.Until(due) {
			timeout := unix.NsecToTimeval(wait.Nanoseconds())
			_, _ = unix.Select(0, nil, nil, nil, &timeout) // an interrupted sleep goes on
		}
		n.due <- due
		if _, err := n.Write(request); err != nil {
			return tally{}, err
		}
	}
	t.Seconds = time.Since(began).Seconds()
	t.setLatencies(latencies)
	return t, nil
}
