package controller

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/internal/gwtest"
)

func TestOnlyGatewayAPICanBeMissing(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	c := &Controller{API: &rest.Config{Host: server.URL}}
	_, _, err := c.Read(t.Context())
	gwtest.Contains(t, fmt.Sprint(err), "has no kind Namespace")
	_, err = c.api.resourceOf(t.Context(), new(gatewayv1.Gateway))
	gwtest.Equal(t, "a Gateway is not installed", errors.Is(err, errNotInstalled), true)
}
