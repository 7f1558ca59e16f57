package interop

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// startOpenSearch returns the address of a node that keeps its files in a temporary folder.
func startOpenSearch(t *testing.T) string {
	home := os.Getenv("OPENSEARCH_HOME")
	if home == "" {
		t.Skip("set OPENSEARCH_HOME and JAVA_HOME to run this, not as root; it takes too much memory for CI")
	}
	dir, address := t.TempDir(), gwtest.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	gwtest.Must(t, os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Join(home, "config"))))
	cmd := exec.Command(filepath.Join(home, "bin", "opensearch"),
		"-Ediscovery.type=single-node", "-Enetwork.host="+host, "-Ehttp.port="+port, "-Etransport.port=0",
		"-Epath.data="+filepath.Join(dir, "data"), "-Epath.logs="+filepath.Join(dir, "logs"),
		"-Ecluster.routing.allocation.disk.threshold_enabled=false")
	cmd.Env = append(os.Environ(), "OPENSEARCH_PATH_CONF="+filepath.Join(dir, "config"), "OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1")
	node := start(t, cmd)
	node.await(t, `Node +\].* initialized`) // in two steps, each with its own patience
	node.await(t, `recovered \[0\] indices`)
	node.awaitPort(t, address)
	return address
}

func TestOpenSearchExample(t *testing.T) {
	const documents, bad = 2500, `{"took":"no number"}`
	node, client := startOpenSearch(t), newClient(newTransport(t, http1))
	config := signalExample(t, "opensearch", node)
	g := launch(t, "run", "-c", config)
	deliver := func(body string) {
		got, err := call(client, http.MethodPost, "http://"+g.listener(t, "public")+"/logs", nil, strings.NewReader(body))
		gwtest.Must(t, err)
		if got.Status != http.StatusAccepted {
			t.Fatalf("gw responded with %d %s", got.Status, got.Body)
		}
		eventually(t, "the documents to be delivered", func() bool { return g.pendingSignals(t) == 0 })
	}
	const good = "{\n  \"message\": \"started\",\n  \"took\": 12\n}"
	deliver(good) // it makes the mapping
	deliver(strings.Repeat(good, documents/2) + bad + strings.Repeat(good, documents/2-1))

	get(t, "http://"+node+"/logs/_refresh")
	if got := get(t, "http://"+node+"/logs/_count"); !strings.Contains(got, fmt.Sprintf(`"count":%d,`, documents)) {
		t.Errorf("want %d documents, got %s", documents, got)
	}
	letters := deadLetters(t, config, "logs")
	if len(letters) != 1 || letters[0].Signal != bad || !strings.Contains(letters[0].Answer, "mapper_parsing_exception") {
		t.Errorf("the dead letters are %v, want only %s with its cause", letters, bad)
	}
}
