package e2e_test

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestPriorityOutranksConditionsButNotALongerPath(t *testing.T) {
	_, c := gwtest.Startf(t, `
routes:
  - {path: /a, headers: {X-One: "1", X-Two: "2"}, respond: {body: headers}}
  - {path: /a, methods: [POST], priority: 1, respond: {body: priority}}
  - {path: /a/b, respond: {body: longer}}
`)
	for request, want := range map[string]string{"GET /a": "headers", "POST /a": "priority", "POST /a/b": "longer"} {
		gwtest.Equal(t, request, c.Want(200, request, "", "X-One: 1", "X-Two: 2").Text, want)
	}
}
