package translate

import (
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestClientCannotWriteItsOwnVerdictWhenVerifyingIsOff(t *testing.T) {
	_, g := serve(t, newCluster(t,
		newIngress("one/web", "n/auth-tls-secret: one/ca, n/auth-tls-verify-client: 'off'", "h.test / a"),
		newIngress("one/other", "", "h.test /other b"),
	), newSettings(t))
	wanted := map[string]string{"Ssl-Client-Verify": "NONE", "Ssl-Client-Subject-Dn": "", "Ssl-Client-Issuer-Dn": "", "Ssl-Client-Cert": ""}
	for _, path := range []string{"/", "/other"} {
		req := gwtest.NewRequest(t, "GET", "http://"+g.Addr(httpListener).String()+path, nil)
		req.Host, req.Close = "h.test", true
		for name := range wanted {
			req.Header.Set(name, "forged")
		}
		resp, err := http.DefaultTransport.RoundTrip(req)
		gwtest.Must(t, err)
		gwtest.Must(t, resp.Body.Close())
		for name, want := range wanted {
			gwtest.Equal(t, path+" "+name, resp.Header.Get("Got-"+name), want)
		}
	}
}
