//go:build cluster && linux

package test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/gw/gw/kubernetes/internal/controller"

	"github.com/gw/gw/internal/gwtest"
)

// manifest is the rendered chart.
var manifest = file("ingress.yaml")

var (
	apiServer *exec.Cmd
	// admin may do anything. gw-ingress has the shipped ServiceAccount's rights only.
	admin       client.Client
	adminConfig *rest.Config
)

func file(name string) string { return filepath.Join(dir, name) }

func kubectl(input string, args ...string) (string, error) {
	return run(input, append([]string{"kubectl", "--kubeconfig", file("admin.kubeconfig"), "--cache-dir", file("kubectl")}, args...)...)
}

// startCluster starts a control plane with no Gateway API, and applies the shipped file.
func startCluster() error {
	ctrllog.SetLogger(logr.Discard())
	if _, err := run("link set lo up\naddr add "+nodeAddress+"/32 dev lo\naddr add "+dedicatedAddress+"/32 dev lo\n", "ip", "-batch", "-"); err != nil {
		return err
	}
	token := rand.Text()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	err = cmp.Or(err,
		os.WriteFile(file("accounts.key"), key, 0o600),
		os.WriteFile(file("tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		renderChart(),
		writeKubeconfig("admin", token, "default"),
		start("etcd", exec.Command("etcd", "--data-dir", file("etcd"), "--unsafe-no-fsync",
			"--listen-client-urls", "http://127.0.0.1:2379", "--advertise-client-urls", "http://127.0.0.1:2379")))
	if err != nil {
		return err
	}
	if err := startAPIServer(); err != nil {
		return err
	}
	if err := connect(); err != nil {
		return err
	}
	err = start("controller-manager", exec.Command("kube-controller-manager", "--kubeconfig", file("admin.kubeconfig"), "--leader-elect=false",
		"--secure-port=0", "--kube-api-qps=200", "--controllers=deployment,replicaset,endpointslice,serviceaccount"))
	if err != nil {
		return err
	}
	if _, err := kubectl("", "apply", "-f", manifest); err == nil || !strings.Contains(err.Error(), `no matches for kind "GatewayClass"`) {
		return fmt.Errorf("without the Gateway API, only the GatewayClass should be refused: %w", err)
	}
	// As a cloud's load balancer would.
	_, err = kubectl("", "-n", "gw-ingress", "patch", "service", "gw-ingress", "--subresource=status", "--type=merge",
		"-p", `{"status": {"loadBalancer": {"ingress": [{"ip": "`+nodeAddress+`"}]}}}`)
	if err != nil {
		return err
	}
	if token, err = kubectl("", "-n", "gw-ingress", "create", "token", "gw-ingress"); err != nil {
		return err
	}
	return cmp.Or(writeKubeconfig("gw-ingress", token, "gw-ingress"), startKubelet())
}

func startAPIServer() error {
	apiServer = exec.Command("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir", file("certificates"),
		"--bind-address=127.0.0.1", "--advertise-address="+nodeAddress, "--service-cluster-ip-range=10.96.0.0/16",
		"--token-auth-file", file("tokens.csv"), "--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file", file("accounts.key"), "--service-account-signing-key-file", file("accounts.key"))
	if err := start("api-server", apiServer); err != nil {
		return err
	}
	return poll(func() error {
		if got := send("GET", "https://127.0.0.1:6443/readyz"); got.status != 200 {
			return fmt.Errorf("the API server is not ready: %v", got)
		}
		return nil
	})
}

func stopAPIServer() {
	_ = apiServer.Process.Kill()
	_ = apiServer.Wait()
}

func writeKubeconfig(user, token, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: "https://127.0.0.1:6443", InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: user, Namespace: namespace}},
		CurrentContext: "test",
	}, file(user+".kubeconfig"))
}

func connect() error {
	scheme, err := controller.NewScheme()
	if err != nil {
		return err
	}
	if err := appsv1.AddToScheme(scheme); err != nil {
		return err
	}
	if adminConfig, err = clientcmd.BuildConfigFromFlags("", file("admin.kubeconfig")); err != nil {
		return err
	}
	adminConfig.QPS = -1
	admin, err = client.New(adminConfig, client.Options{Scheme: scheme})
	return err
}

// installGatewayAPI adds the CRDs, after which the shipped file applies whole.
var installGatewayAPI = sync.OnceValue(func() error {
	if _, err := kubectl("", "apply", "--server-side", "-f", file("crds/gateway.networking.k8s.io_*.yaml")); err != nil {
		return err
	}
	return poll(func() error {
		_, err := kubectl("", "apply", "-f", manifest)
		return err
	})
})

// apply creates or changes objects in the namespace default. They are deleted after the test.
func apply(t *testing.T, format string, args ...any) {
	t.Helper()
	objects := "---\n" + fmt.Sprintf(format, args...) // or kubectl takes a leading { for JSON
	_, err := kubectl(objects, "apply", "-f", "-")
	gwtest.Must(t, err)
	t.Cleanup(func() {
		_, err := kubectl(objects, "delete", "--ignore-not-found", "--wait=false", "-f", "-")
		gwtest.Must(t, err)
	})
}

// awaitOutput waits until kubectl prints want.
func awaitOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	gwtest.Must(t, poll(func() error {
		output, err := kubectl("", args...)
		if err == nil && !strings.Contains(output, want) {
			err = fmt.Errorf("kubectl %s prints %q, without %q", strings.Join(args, " "), output, want)
		}
		return err
	}))
}

// shippedArgs returns the flags that the shipped Deployment gives.
var shippedArgs = sync.OnceValues(func() ([]string, error) {
	var deployment appsv1.Deployment
	if err := admin.Get(context.Background(), client.ObjectKey{Namespace: "gw-ingress", Name: "gw-ingress"}, &deployment); err != nil {
		return nil, err
	}
	return slices.Clip(deployment.Spec.Template.Spec.Containers[0].Args), nil
})
