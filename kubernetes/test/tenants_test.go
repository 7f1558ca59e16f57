//go:build cluster && linux

package test

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// tenant is a namespace with an Ingress that redirects to the namespace's name. Its arguments are that name, a class and a host.
const tenant = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: site, namespace: %[1]s, annotations: {` + nginx + `temporal-redirect: "https://%[1]s.example"}}
spec: {ingressClassName: %[2]s, rules: [{host: %[3]s}], defaultBackend: {service: {name: none, port: {number: 80}}}}
`

// applyTenant leaves the namespace after the test, since nothing here would empty it.
func applyTenant(t *testing.T, namespace, class, host string) {
	t.Helper()
	_, err := kubectl("---\n"+fmt.Sprintf(tenant, namespace, class, host), "apply", "-f", "-")
	gwtest.Must(t, err)
	t.Cleanup(func() {
		_, err := kubectl("", "-n", namespace, "delete", "ingress", "--all")
		gwtest.Must(t, err)
	})
}

func awaitTenant(t *testing.T, host, namespace string) {
	t.Helper()
	gwtest.Must(t, poll(func() error {
		if got := send("GET", "http://"+host+"/"); got.header.Get("Location") != "https://"+namespace+".example" {
			return fmt.Errorf("%s is not served by %s: %v", host, namespace, got)
		}
		return nil
	}))
}

func TestHostKeepsItsOwnerThroughAnEditAndARestart(t *testing.T) {
	applyTenant(t, "early", "gw", "early.test") // it is older, or else first by name
	applyTenant(t, "late", "gw", "owned.test")
	first := startReplica(t, nodeAddress)
	awaitTenant(t, "owned.test", "late")

	applyTenant(t, "early", "gw", "owned.test")
	awaitOutput(t, "belongs to the namespace late", "-n", "early", "events", "--for", "ingress/site")
	awaitTenant(t, "owned.test", "late")
	first.stop()
	second := startReplica(t, nodeAddress)
	awaitTenant(t, "owned.test", "late")
	second.stop()
	other := startReplica(t, nodeAddress, "--ingress-class=gw", "--namespaces=early,late") // it has a record of another name
	awaitTenant(t, "owned.test", "late")

	applyTenant(t, "late", "gw", "moved.test")
	awaitTenant(t, "owned.test", "early")
	applyTenant(t, "late", "gw", "owned.test")
	awaitOutput(t, "belongs to the namespace early", "-n", "late", "events", "--for", "ingress/site")
	other.stop()
	startReplica(t, nodeAddress) // its own record is outdated
	awaitTenant(t, "owned.test", "early")
}

func TestClassAndNamespacesFlags(t *testing.T) {
	applyTenant(t, "watched", "nginx", "watched.test")
	applyTenant(t, "unwatched", "nginx", "unwatched.test")
	applyTenant(t, "classed", "gw", "classed.test")
	startReplica(t, nodeAddress, "--ingress-class=nginx", "--namespaces=watched,classed", "--publish-address="+nodeAddress)
	awaitTenant(t, "watched.test", "watched")
	awaitOutput(t, nodeAddress, "-n", "watched", "get", "ingress", "site")
	await(t, 404, "", "GET", "http://unwatched.test/")
	await(t, 404, "", "GET", "http://classed.test/")
}
