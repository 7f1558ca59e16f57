package kafka_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/gw/gw/internal/gwtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// toTopic takes a broker, more keys of the sink, and those of the signal block.
const toTopic = `
sinks: {log: {kafka: {brokers: [%s], topic: events, %s}}}
routes: [{name: events, sink: log, signal: {retry_backoff: 1ms, max_retry_backoff: 10ms, %s}}]`

func startCluster(t *testing.T, opts ...kfake.Opt) (cluster *kfake.Cluster, broker string) {
	cluster, err := kfake.NewCluster(opts...)
	gwtest.Must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, cluster.ListenAddrs()[0]
}

// consume returns n records, in the order of each partition.
func consume(t *testing.T, broker string, n int) (records []*kgo.Record) {
	t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics("events"), kgo.DisableClientMetrics())
	gwtest.Must(t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), gwtest.Timeout)
	defer cancel()
	for len(records) < n {
		fetches := consumer.PollFetches(ctx)
		gwtest.Must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

func TestRecordHasItsKeyAndID(t *testing.T) {
	t.Parallel()
	cluster, broker := startCluster(t, kfake.SeedTopics(1000, "events"))
	cluster.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		gwtest.Equal(t, "acks", r.(*kmsg.ProduceRequest).Acks, -1)
		return nil, nil, false
	})
	g, c := gwtest.Startf(t, toTopic, broker, "", "ack: delivered, key: /user, id: {field: /id}")
	c.Want(200, "POST /", `{"user":"fo\u006fbar","id":"a\"b"}{"user":21,"id":7}{"user":null}`)
	gwtest.AwaitSignalCounts(g, 3, 0, 0)
	var got []string
	for _, r := range consume(t, broker, 3) {
		if r.ProducerID < 0 {
			t.Error("the producer is not idempotent")
		}
		if r.Key == nil {
			gwtest.Equal(t, "the length of gw's id", len(r.Headers[0].Value), 36)
			continue
		}
		got = append(got, fmt.Sprintf("%s %d %s=%s", r.Key, r.Partition, r.Headers[0].Key, r.Headers[0].Value))
	}
	// Java's murmur2 gives -973932308 and -790332482 for these keys. It drops the sign bit.
	gwtest.Equal(t, "keys, partitions and headers", slices.Sorted(slices.Values(got)), []string{"21 340 id=7", `foobar 166 id=a"b`})
}

func TestEachCompressionArrives(t *testing.T) {
	t.Parallel()
	for code, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		_, broker := startCluster(t, kfake.SeedTopics(1, "events"))
		_, c := gwtest.Startf(t, toTopic, broker, "compression: "+name, "ack: delivered")
		signal := `{"text":"` + strings.Repeat("again ", 100) + `"}`
		c.Want(200, "POST /", signal)
		record := consume(t, broker, 1)[0]
		gwtest.Equal(t, name, fmt.Sprint(record.Attrs.CompressionType(), string(record.Value)), fmt.Sprint(code, signal))
	}
}

func TestOnlyTheRecordThatIsTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	cluster, broker := startCluster(t)
	gwtest.Must(t, cluster.CreateTopic("events", 1, map[string]string{"max.message.bytes": "2000"}))
	letters := filepath.Join(t.TempDir(), "letters")
	g, c := gwtest.Startf(t, toTopic, broker, "compression: none", fmt.Sprintf("key: /user, dead_letter: %q", letters))
	var good []string
	for range 100 { // together they are too large as well
		good = append(good, `{"text":"`+rand.Text()+`"}`)
	}
	c.Want(202, "POST /", strings.Join(slices.Insert(slices.Clone(good), 40, `{"large":"`+strings.Repeat("x", 2000)+`"}`), ""))
	gwtest.AwaitSignalCounts(g, 100, 1, 0)
	gwtest.Equal(t, "the records", valuesOf(consume(t, broker, 100)), good)
	letter, err := os.ReadFile(letters)
	gwtest.Must(t, err)
	gwtest.Contains(t, string(letter), `"reason":"refused","status":10,"answer":"MESSAGE_TOO_LARGE`, `{\"large\"`)
}

func TestTopicDecidesWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	cluster, broker := startCluster(t)
	gwtest.Must(t, cluster.CreateTopic("events", 1, map[string]string{"max.message.bytes": "4000000"}))
	_, c := gwtest.Startf(t, toTopic, broker, "compression: none", "ack: delivered")
	c.Want(200, "POST /", `{"text":"`+strings.Repeat("x", 2<<20)+`"}`)
}

func TestSignalsWaitForTheirTopic(t *testing.T) {
	t.Parallel()
	cluster, broker := startCluster(t, kfake.AllowAutoTopicCreation())
	g, c := gwtest.Startf(t, toTopic, broker, "", "key: /user")
	c.Want(202, "POST /", `{"n":1}{"n":2}`)
	gwtest.AwaitSinkFailure(t, g, "answered: UNKNOWN_TOPIC_OR_PARTITION")
	c.Want(202, "POST /", `{"n":3}`)
	gwtest.Must(t, cluster.CreateTopic("events", 1, nil))
	gwtest.AwaitSignalCounts(g, 3, 0, 0)
	gwtest.Equal(t, "the records", valuesOf(consume(t, broker, 3)), []string{`{"n":1}`, `{"n":2}`, `{"n":3}`})
}

func TestSignalsWaitForEnoughReplicas(t *testing.T) {
	t.Parallel()
	cluster, broker := startCluster(t, kfake.SeedTopics(1, "events"))
	fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	g, c := gwtest.Startf(t, toTopic, broker, "", "")
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.AwaitSinkFailure(t, g, "NOT_ENOUGH_REPLICAS")
	fault.Remove()
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
}

func TestSignalsWaitForABrokerThatIsAwayOrSilent(t *testing.T) {
	t.Parallel()
	g, c := gwtest.Startf(t, toTopic, gwtest.RefusingAddress(t), "", "")
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.AwaitSinkFailure(t, g, "connection refused")

	cluster, broker := startCluster(t, kfake.SeedTopics(1, "events"))
	silence, speak := context.WithCancel(t.Context())
	defer speak()
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, nil, silence.Err() == nil
	})
	gwtest.Reloadf(t, g, toTopic, broker, "", "attempt_timeout: 300ms")
	gwtest.AwaitSinkFailure(t, g, "gave no answer: context deadline exceeded")
	speak()
	gwtest.Reloadf(t, g, toTopic, broker, "", "")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
}

func TestSignInOverTLS(t *testing.T) {
	t.Parallel()
	authority := gwtest.NewAuthority(t)
	server, own := authority.Issue(t, "127.0.0.1"), authority.Issue(t, "gw")
	secure := &tls.Config{Certificates: []tls.Certificate{server.Certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: authority.Pool}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		_, broker := startCluster(t, kfake.SeedTopics(1, "events"), kfake.TLS(secure), kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", "right-password"))
		keys := func(ca, password string) string {
			return fmt.Sprintf("tls: {ca: %q, cert: %q, key: %q}, sasl: {mechanism: %s, user: ann, password: %s}", ca, own.CertFile, own.KeyFile, mechanism, password)
		}
		g, c := gwtest.Startf(t, toTopic, broker, keys(gwtest.NewAuthority(t).CertFile, "right-password"), "")
		c.Want(202, "POST /", `{"n":1}`)
		gwtest.AwaitSinkFailure(t, g, "unknown authority")
		gwtest.Reloadf(t, g, toTopic, broker, keys(authority.CertFile, "wrong-password"), "")
		gwtest.AwaitSinkFailure(t, g, "check tls and sasl")
		_, page := g.Admin("/status")
		gwtest.Reloadf(t, g, toTopic, broker, keys(authority.CertFile, "right-password"), "")
		gwtest.AwaitSignalCounts(g, 1, 0, 0)
		gwtest.Lacks(t, page+g.Log(), "-password")
	}
}

func TestReloadKeepsTheProducer(t *testing.T) {
	t.Parallel()
	_, broker := startCluster(t, kfake.SeedTopics(1, "events"))
	g, c := gwtest.Startf(t, toTopic, broker, "", "ack: delivered, concurrency: 1")
	c.Want(200, "POST /", `{"n":1}`)
	gwtest.Reloadf(t, g, toTopic, broker, "", "ack: delivered, concurrency: 1, ttl: 1m")
	c.Want(200, "POST /", `{"n":2}`)
	records := consume(t, broker, 2)
	gwtest.Equal(t, "the second record's producer", records[1].ProducerID, records[0].ProducerID)
}
