//go:build !race

package statefun

import "testing"

func TestRoutingACallAllocatesNothing(t *testing.T) {
	m := mustParse(t, document("shop/*", "http://{function.name}/{function.name}"))
	body, dst := call("shop", "cart"), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(100, func() {
		e, name, _ := m.Route(body)
		e.AppendHost(e.AppendTarget(dst, name), name)
		_, _, _ = m.Route(body[:9])
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
