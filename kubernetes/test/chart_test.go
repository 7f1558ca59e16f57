//go:build cluster && linux

package test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const chart = "../../deploy/helm/gw-ingress"

// renderChart writes the manifest that the cluster gets.
func renderChart() error {
	text, err := run("", "../../deploy/helm/render.sh")
	if err != nil {
		return err
	}
	return os.WriteFile(manifest, []byte(text+"\n"), 0o600)
}

func TestShippedFileIsTheRenderedChart(t *testing.T) {
	shipped, err := os.ReadFile("../../deploy/kubernetes/ingress.yaml")
	gwtest.Must(t, err)
	rendered, err := os.ReadFile(manifest)
	gwtest.Must(t, err)
	if string(shipped) != string(rendered) {
		t.Error("edit the chart, and then run: deploy/helm/render.sh >deploy/kubernetes/ingress.yaml")
	}
}

const narrowValues = `
namespaces: [inside]
args: [--ingress-class=narrow, --publish-address=` + nodeAddress + `]
ingressClass: {name: narrow}
gatewayClass: {create: false}
config: {listeners: {https: {tls: {http3: true}}}, route: {response_headers: {set: {X-Served-By: narrow}}}}
autoscaler: {enabled: false}
replicas: 0
service: {annotations: {a: b}, extraPorts: [{name: postgres, port: 5432}], loadBalancerSourceRanges: [10.0.0.0/8]}
image: {pullSecrets: [registry]}
env: [{name: A, value: b}]
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
podLabels: {team: edge}
`

func TestReleaseForSomeNamespacesHasNoRightToOthers(t *testing.T) {
	applyTenant(t, "inside", "narrow", "inside.test")
	applyTenant(t, "outside", "narrow", "outside.test")
	helm := func(args ...string) {
		_, err := run(narrowValues, append([]string{"helm", "--kubeconfig", file("admin.kubeconfig"), "--namespace", "narrow"}, args...)...)
		gwtest.Must(t, err)
	}
	helm("install", "narrow", chart, "--create-namespace", "--values", "-")
	t.Cleanup(func() { helm("uninstall", "narrow") })
	get := func(args ...string) string {
		output, err := kubectl("", append([]string{"-n", "narrow"}, args...)...)
		gwtest.Must(t, err)
		return output
	}

	// No kubelet mounts the ConfigMap here.
	defaults := gwtest.File(t, "defaults.yaml", get("get", "configmap", "narrow-config", "-o", `jsonpath={.data.defaults\.yaml}`))
	flags := get("get", "deployment", "narrow", "-o", "jsonpath={.spec.template.spec.containers[0].args}")
	var args []string
	gwtest.Must(t, json.Unmarshal([]byte(strings.ReplaceAll(flags, "/etc/gw-ingress/defaults.yaml", defaults)), &args))
	gwtest.Must(t, writeKubeconfig("narrow", get("create", "token", "narrow"), "narrow"))
	startReplica(t, nodeAddress, append(args, "--kubeconfig", file("narrow.kubeconfig"))...)

	awaitTenant(t, "inside.test", "inside")
	gwtest.HasHeaders(t, send("GET", "http://inside.test/").header, "X-Served-By: narrow")
	awaitOutput(t, nodeAddress, "-n", "inside", "get", "ingress", "site")
	gwtest.Contains(t, get("get", "service", "narrow"), "443:", "/UDP")
	await(t, 404, "", "GET", "http://outside.test/")
	answer, _ := kubectl("", "auth", "can-i", "list", "secrets", "-n", "outside", "--as", "system:serviceaccount:narrow:narrow") // it fails for a no
	gwtest.Equal(t, "the right to another namespace's Secrets", answer, "no")
}
