package probe_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gw/gw/probe"
)

func ExampleRun() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ping := func(context.Context) error { return errors.New("connection refused") }

	opts := probe.Options{Interval: 10 * time.Millisecond, DownAfter: 30 * time.Millisecond}
	probe.Run(ctx, opts, ping, func(r probe.Result) {
		if r.Down {
			fmt.Println("down:", r.Err)
			stop()
		}
	})
	// Output: down: connection refused
}

func ExampleRecord() {
	var store probe.Record
	limits := probe.Thresholds{DownAfter: 15 * time.Second, Window: time.Minute}
	now := time.Now()

	store.Fail(now, errors.New("disk full"))
	store.Succeed()
	fmt.Println(store.Health(now, limits))
	fmt.Println(store.Health(now.Add(time.Minute), limits))
	// Output:
	// DEGRADED disk full
	// UP <nil>
}
