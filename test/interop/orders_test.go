package interop

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestOrdersExampleOrdersOnceForEachKey(t *testing.T) {
	program(t, "curl", "curl")
	service := filepath.Join(t.TempDir(), "orders")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", service, "./examples/orders").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	store, endpoint := gwtest.FreeAddress(t), gwtest.FreeAddress(t)
	startRedis(t, store, "--port")
	start(t, exec.Command(service, "-listen", endpoint)).until(t, "the service to listen", func() bool {
		conn, err := net.Dial("tcp", endpoint)
		return err == nil && conn.Close() == nil
	})
	example, err := os.ReadFile("../../examples/orders/gw.yaml")
	gwtest.Must(t, err)
	ports := strings.NewReplacer("127.0.0.1:6379", store, "127.0.0.1:9001", endpoint, "127.0.0.1:8080", gwtest.FreeAddress(t), "127.0.0.1:8081", gwtest.FreeAddress(t))
	g := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", ports.Replace(string(example))+`admin: {address: "127.0.0.1:0"}`))
	url := "http://" + g.listener(t, "public")

	for _, step := range []struct{ key, item, want string }{
		{"first", "tea", `{"order":1,"item":"tea"} 200`},
		{"first", "tea", `{"order":1,"item":"tea"} 200`},
		{"second", "tea", `{"order":2,"item":"tea"} 200`},
		{"third", "cake", `{"error":"sold out"} 409`},
	} {
		client := exec.CommandContext(patient(t), "../../examples/orders/order.sh", step.key, url, step.item)
		client.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()} // no proxy, no .curlrc
		if out, err := client.Output(); err != nil || strings.TrimSpace(string(out)) != step.want {
			t.Errorf("the key %s gave %q and %v, want %s", step.key, out, err, step.want)
		}
	}
}
