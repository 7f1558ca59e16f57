// Package simple runs a stock fasthttp.Server, for the admin port and the demo.
// fasthttp's Serve ends when descriptors run out, and its Shutdown cannot cut
// a connection, so this package accepts and closes the connections.
package simple

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const acceptPause = 50 * time.Millisecond

// Serve serves ln's connections until ln is closed and all of them have ended.
// The end of stop closes ln and the idle connections, and the rest after grace.
func Serve(stop context.Context, ln net.Listener, server *fasthttp.Server, grace time.Duration) {
	var running sync.WaitGroup
	defer running.Wait()
	defer context.AfterFunc(stop, func() { _ = ln.Close() })()
	server.NoDefaultDate = true // its clock is a goroutine that nothing stops
	var idle sync.Map           // of connections: the function that calls off closing it
	server.ConnState = func(c net.Conn, state fasthttp.ConnState) {
		if state == fasthttp.StateIdle {
			idle.Store(c, context.AfterFunc(stop, func() { _ = c.Close() }))
		} else if keep, ok := idle.LoadAndDelete(c); ok {
			keep.(func() bool)()
		}
	}
	for {
		c, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		running.Go(func() {
			defer context.AfterFunc(stop, func() { time.AfterFunc(grace, func() { _ = c.Close() }) })()
			_ = server.ServeConn(c) // an error is the client's, and fasthttp has responded to it
		})
	}
}
