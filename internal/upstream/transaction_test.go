package upstream

import (
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

// Any client can earn these responses from a sound endpoint, with an odd method.
func TestResponseThatSpeaksOfTheRequestEjectsNobody(t *testing.T) {
	for name, address := range map[string]string{
		"501":           serve(t, respond(501, "")).addr,
		"505":           serve(t, respond(505, "")).addr,
		"UNIMPLEMENTED": "h2c://" + serveH2C(t, grpcResponse("", "12")).addr,
	} {
		cfg := config.Pool{Balance: "round_robin", Ejection: config.Ejection{Failures: 2}}
		p := start(t, cfg, address, serve(t, respond(200, "")).addr)
		for range 8 {
			same(t, name, p.ask("BREW").err, nil)
		}
		for _, e := range p.state().Endpoints {
			same(t, name+": state", e.State, status.Active)
			same(t, name+": failures", e.Failures, 0)
		}
	}
}

func TestSinkThatCannotTakeABatchIsAtFault(t *testing.T) {
	s := serve(t, respond(501, ""))
	p := start(t, config.Pool{}, s.addr)
	p.send("").is(t, 501, "")
	same(t, "failures", p.endpoint(s.addr).Failures, 1)
}
