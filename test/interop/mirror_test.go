package interop

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestGRPCCallsAreMirroredAndStreamsAreUnharmed(t *testing.T) {
	app, shadow := serveGRPC(t), serveGRPC(t)
	g := startGateway(t, fmt.Sprintf(`
pools:
  app: {endpoints: ["h2c://%s"]}
  shadow: {endpoints: ["h2c://%s"]}
routes: [{pool: app, mirror: {pool: shadow}}]
`, app.address, shadow.address))
	conn := g.dial(t, h2c)
	for _, c := range grpcCases {
		t.Run(c.name, func(t *testing.T) {
			defer func() {
				if failure := recover(); failure != nil {
					t.Error(failure)
				}
			}()
			c.run(patient(t), conn)
		})
	}
	gwtest.Await(t, "the mirror's call", func() bool { return shadow.calls.Load() == 1 })
}
