//go:build cluster && linux

package test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// runCheck returns what gw-ingress check prints, and its exit status.
func runCheck(input string, args ...string) (output string, status int) {
	cmd := exec.Command(file("gw-ingress"), append([]string{"check", "--ingress-class=nginx", "--namespaces=moving,visiting"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	text, _ := cmd.CombinedOutput() // the status says how it ended
	return string(text), cmd.ProcessState.ExitCode()
}

// The steps of docs/ingress-move.md. A status that the test writes stands for that of ingress-nginx.
func TestMoveFromIngressNginx(t *testing.T) {
	const former = "192.0.2.1"
	applyTenant(t, "moving", "nginx", "moving.test")
	applyTenant(t, "visiting", "nginx", "moving.test")
	_, err := kubectl("", "-n", "moving", "patch", "ingress", "site", "--subresource=status", "--type=merge",
		"-p", `{"status": {"loadBalancer": {"ingress": [{"ip": "`+former+`"}]}}}`)
	gwtest.Must(t, err)

	// This user can write nothing, and can read no Secret.
	_, err = kubectl("", "create", "clusterrole", "reader", "--verb=list", "--resource=namespaces,services,ingresses,ingressclasses")
	gwtest.Must(t, err)
	_, err = kubectl("", "patch", "clusterrole", "reader", "--type=json", "-p",
		`[{"op": "add", "path": "/rules/-", "value": {"apiGroups": ["gateway.networking.k8s.io"], "resources": ["*"], "verbs": ["list"]}}]`)
	gwtest.Must(t, err)
	apply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}")
	_, err = kubectl("", "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader")
	gwtest.Must(t, err)
	token, err := kubectl("", "create", "token", "reader")
	gwtest.Must(t, err)
	gwtest.Must(t, writeKubeconfig("reader", token, "default"))
	listing, err := kubectl("", "get", "ingress", "-A", "-o", "yaml")
	gwtest.Must(t, err)
	for _, args := range [][]string{{"-f", "-"}, {"--kubeconfig", file("admin.kubeconfig")}, {"--kubeconfig", file("reader.kubeconfig")}} {
		output, status := runCheck(listing, args...)
		gwtest.Equal(t, "the exit status", status, 1)
		gwtest.Contains(t, output, "served     Ingress moving/site", "closed     Ingress visiting/site", "belongs to the namespace moving")
		output, status = runCheck(listing, append(args, "--shared-hosts")...)
		gwtest.Equal(t, "the exit status after "+output, status, 0)
	}

	flags := []string{"--ingress-class=nginx", "--namespaces=moving,visiting", "--publish-address=" + nodeAddress}
	beside := startReplica(t, nodeAddress, append(flags, "--update-status=false")...)
	awaitTenant(t, "moving.test", "moving")
	await(t, 200, `gw_ingress_routes_closed{namespace="visiting",reason="host"} 1`, "GET", "http://"+nodeAddress+":9901/metrics")
	awaitOutput(t, "belongs to the namespace moving", "-n", "visiting", "events", "--for", "ingress/site") // Events follow the statuses
	address, err := kubectl("", "-n", "moving", "get", "ingress", "site", "-o", "jsonpath={.status.loadBalancer.ingress[*].ip}")
	gwtest.Must(t, err)
	gwtest.Equal(t, "the address beside ingress-nginx", address, former)
	beside.stop()

	startReplica(t, nodeAddress, flags...)
	awaitOutput(t, nodeAddress, "-n", "moving", "get", "ingress", "site")
}
