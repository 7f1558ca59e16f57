package interop

import (
	"compress/gzip"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/gw/gw/internal/gwtest"
)

// broker is a sink's program. What it has taken outlasts a stop.
type broker struct {
	// edits make an example's config fit it: pairs of old and new text.
	edits       []string
	stop, run   func()
	readSignals func() []string // in the order of each key
}

// startKafka runs franz-go's broker, since Apache's is not packaged, and reads with librdkafka's client.
func startKafka(t *testing.T) broker {
	kcat, address, dir := program(t, "kcat", "kcat"), gwtest.FreeAddress(t), t.TempDir()
	port, _ := strconv.Atoi(portOf(address))
	var cluster *kfake.Cluster
	b := broker{edits: []string{"127.0.0.1:9092", address}, stop: func() { cluster.Close() }}
	b.run = func() {
		var err error
		cluster, err = kfake.NewCluster(kfake.Ports(port), kfake.DataDir(dir), kfake.SeedTopics(6, "events"))
		gwtest.Must(t, err)
	}
	b.run()
	t.Cleanup(b.stop)
	b.readSignals = func() (signals []string) {
		// librdkafka's murmur2 is Java's, so its records show where each key belongs.
		var keys strings.Builder
		for user := range keyedUsers {
			fmt.Fprintf(&keys, "user-%d:by kcat\n", user)
		}
		runIn(t, dir, nil, kcat, "-P", "-b", address, "-t", "events", "-K:", "-X", "partitioner=murmur2", "-l", gwtest.File(t, "keys", keys.String()))
		partitions := map[string]string{}
		for line := range strings.Lines(runIn(t, dir, nil, kcat, "-C", "-q", "-e", "-b", address, "-t", "events", "-f", "%p|%k|%h|%s\n")) {
			f := strings.SplitN(line, "|", 4)
			if known, ok := partitions[f[1]]; ok && known != f[0] {
				t.Fatalf("key %s is in partitions %s and %s", f[1], known, f[0])
			}
			partitions[f[1]] = f[0]
			if f[3] == "by kcat\n" {
				continue
			}
			if !strings.HasPrefix(f[3], fmt.Sprintf(`{"messageId":%q,"user":%q`, strings.TrimPrefix(f[2], "id="), f[1])) {
				t.Fatalf("a record's key or header is not its signal's: %s", line)
			}
			signals = append(signals, f[3])
		}
		return signals
	}
	return b
}

func startNATS(t *testing.T) broker {
	server, address, dir := program(t, "nats-server", "nats-server"), gwtest.FreeAddress(t), t.TempDir()
	var p *process
	b := broker{edits: []string{"127.0.0.1:4222", address}, stop: func() { p.end(syscall.SIGTERM) }}
	b.run = func() {
		p = start(t, exec.Command(server, "-js", "-sd", dir, "-a", "127.0.0.1", "-p", portOf(address)))
		p.await(t, "Server is ready")
	}
	b.run()
	connect := func() nats.JetStreamContext {
		conn, err := nats.Connect(address, nats.NoReconnect(), nats.Timeout(patience))
		gwtest.Must(t, err)
		t.Cleanup(conn.Close)
		js, err := conn.JetStream(nats.MaxWait(patience))
		gwtest.Must(t, err)
		return js
	}
	_, err := connect().AddStream(&nats.StreamConfig{Name: "events", Subjects: []string{"events"}, Duplicates: time.Hour})
	gwtest.Must(t, err)
	b.readSignals = func() (signals []string) {
		js := connect()
		info, err := js.StreamInfo("events")
		gwtest.Must(t, err)
		reader, err := js.SubscribeSync("events", nats.OrderedConsumer())
		gwtest.Must(t, err)
		for range info.State.Msgs {
			m, err := reader.NextMsg(patience)
			gwtest.Must(t, err)
			signals = append(signals, string(m.Data))
		}
		return signals
	}
	return b
}

// startSeaweedFS runs a store that checks signatures. curl makes the bucket and reads it.
func startSeaweedFS(t *testing.T) broker {
	weed, curl, address, dir := program(t, "weed", "seaweedfs (from conda-forge)"), program(t, "curl", "curl"), gwtest.FreeAddress(t), t.TempDir()
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_SESSION_TOKEN", "")
	users := gwtest.File(t, "s3.json", `{"identities": [{"name": "gw", "credentials": [{"accessKey": "id", "secretKey": "secret"}], "actions": ["Admin", "Read", "Write", "List"]}]}`)
	args := []string{"server", "-s3", "-s3.config", users, "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-s3.port", portOf(address),
		"-master.telemetry=false", "-s3.port.iceberg=0", "-filer.localSocket", dir + "/f.sock", "-s3.localSocket", dir + "/s.sock",
		"-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0"}
	for _, part := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+part, portOf(gwtest.FreeAddress(t)))
	}
	cmd := exec.Command(weed, args...)
	cmd.Dir = dir
	p := start(t, cmd)
	p.awaitPort(t, address)
	request := func(method, target string) string {
		return runIn(t, dir, nil, curl, "-sSf", "--retry", "30", "--retry-delay", "1", "-X", method, "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", "id:secret",
			"-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "http://"+address+"/lake"+target)
	}
	request(http.MethodPut, "")

	// A start takes long, so the outage is a store that hangs.
	b := broker{edits: []string{"127.0.0.1:8333", address, "signal:\n", "signal:\n      linger: 1s\n      attempt_timeout: 5s\n      max_batch_bytes: 1MiB\n"}}
	b.stop = func() { gwtest.Must(t, p.cmd.Process.Signal(syscall.SIGSTOP)) }
	b.run = func() { gwtest.Must(t, p.cmd.Process.Signal(syscall.SIGCONT)) }
	b.readSignals = func() (signals []string) {
		var list struct{ Contents []struct{ Key string } }
		gwtest.Must(t, xml.Unmarshal([]byte(request(http.MethodGet, "")), &list))
		for _, object := range list.Contents { // by name
			unpacked, err := gzip.NewReader(strings.NewReader(request(http.MethodGet, "/"+object.Key)))
			gwtest.Must(t, err)
			text, err := io.ReadAll(unpacked)
			gwtest.Must(t, err)
			for line := range strings.Lines(string(text)) {
				envelope, signal, _ := strings.Cut(strings.TrimSuffix(line, "}\n"), `,"signal":`)
				if id, _, _ := strings.Cut(strings.TrimPrefix(envelope, `{"id"`), ","); !strings.HasPrefix(signal, `{"messageId"`+id) {
					t.Fatalf("a row's id is not its sender's: %s", line)
				}
				signals = append(signals, signal)
			}
		}
		t.Logf("%d objects, such as %s", len(list.Contents), list.Contents[0].Key)
		return signals
	}
	return b
}
