package pool_test

import (
	"fmt"
	"time"

	"github.com/gw/gw/pool"
)

func Example() {
	p, err := pool.New(pool.Options{EjectAfter: 1}, []pool.Member[string]{{ID: "a", Value: "127.0.0.1:9001"}})
	if err != nil {
		panic(err)
	}
	defer p.Close()
	k, err := p.Pick(time.Now(), 0)
	if err != nil {
		panic(err)
	}
	defer k.Done()
	k.Report(time.Now(), pool.Failed)
	fmt.Println(k.Endpoint.Value(), k.Endpoint.Stats().State)
	// Output: 127.0.0.1:9001 ejected
}
