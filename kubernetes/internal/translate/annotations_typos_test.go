package translate

import "testing"

func TestMistypedGuardsClose(t *testing.T) {
	rows := map[string]row{}
	for _, key := range []string{
		"g/routes", "g/allow", "n/route", "n/atuh-url", "n/Auth-URL", "n/aut-type", "n/server-snipet", "n/enable-global-auth",
		"gw.ingres.kubernetes.io/route", "ngnix.ingress.kuberentes.io/auth-url",
	} {
		rows[key] = row{
			objects:   []string{newIngress("one/site", "", "h.test / a"), newIngress("one/web", key+": 'true'", "h.test /in a")},
			responses: map[string]string{"http://h.test/in": "503", "http://h.test/": "200"},
			events:    []string{"web: guard access"},
		}
	}
	for _, annotation := range []string{"n/enable-global-auth: 'false'", "g/probe-path: /up", "n/router-name: x"} {
		rows[annotation] = row{
			objects: []string{newIngress("one/web", annotation, "h.test / a")}, responses: map[string]string{"http://h.test/": "200"}, events: []string{"web: ignored"},
		}
	}
	runRows(t, rows)
}
