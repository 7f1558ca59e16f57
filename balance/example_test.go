package balance_test

import (
	"fmt"
	"time"

	"github.com/gw/gw/balance"
)

func Example() {
	p, err := balance.New(balance.Options{Policy: balance.RoundRobin}, []balance.Member{{ID: "a"}, {ID: "b"}})
	if err != nil {
		panic(err)
	}
	for range 3 {
		i := p.Pick(time.Now(), 0, nil)
		call := p.Start(i, time.Now())
		fmt.Print(i)
		call.Report(time.Now(), true)
		call.Done()
	}
	// Output: 010
}
