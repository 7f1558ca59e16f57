package s3_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/gwtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// toBucket takes a state folder, a store's address, and the keys of the signal block.
const toBucket = `
state_dir: %q
sinks: {lake: {s3: {endpoint: "http://%s", region: r, bucket: lake, prefix: "raw/{date}/{hour}/"}}}
routes: [{name: events, sink: lake, signal: {retry_backoff: 1ms, max_retry_backoff: 10ms, %s}}]`

// useCredentials keeps the library from all that the machine has, its metadata service too.
func useCredentials(t *testing.T, variables ...string) {
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		t.Setenv(name, "")
	}
	none := filepath.Join(t.TempDir(), "none")
	variables = append([]string{"AWS_EC2_METADATA_DISABLED", "true", "AWS_CONFIG_FILE", none, "AWS_SHARED_CREDENTIALS_FILE", none}, variables...)
	for i := 0; i < len(variables); i += 2 {
		t.Setenv(variables[i], variables[i+1])
	}
}

func useKeys(t *testing.T) {
	useCredentials(t, "AWS_ACCESS_KEY_ID", "id", "AWS_SECRET_ACCESS_KEY", "the-secret")
}

func linesOf(t *testing.T, put gwtest.Recorded) string {
	unpacked, err := gzip.NewReader(strings.NewReader(put.Text))
	gwtest.Must(t, err)
	text, err := io.ReadAll(unpacked)
	gwtest.Must(t, err)
	return string(text)
}

func TestDrainSendsWhatWaitsOnDisk(t *testing.T) {
	useKeys(t)
	store := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, toBucket, t.TempDir(), store.Address, "key: /user")
	c.Want(202, "POST /", "{\"user\":\r\n1}")
	c.Want(202, "POST /", `{"user":2}`)
	gwtest.Equal(t, "objects and bytes in memory", []float64{float64(len(store.Requests())), g.Metric("gw_signals_held_bytes")}, []float64{0, 0})
	gwtest.Must(t, g.Shutdown(t.Context()))
	puts := store.Requests()
	gwtest.Equal(t, "objects", len(puts), 1)
	gwtest.Equal(t, "the lines", linesOf(t, puts[0]), "{\"user\":  1}\n{\"user\":2}\n")
	name := regexp.MustCompile(`^/lake/raw/(\d{4})-(\d\d)-(\d\d)/(\d\d)/(\d{8})T(\d\d)\d{4}\.\d{6}Z-[0-9a-f]{32}\.ndjson\.gz$`).FindStringSubmatch(puts[0].URL.Path)
	if name == nil || strings.Join(name[1:5], "") != name[5]+name[6] {
		t.Errorf("the name is %s", puts[0].URL.Path)
	}
}

func TestEachAttemptIsOneRequestForOneName(t *testing.T) {
	useKeys(t)
	store, state := gwtest.NewRecorder(t, 503), t.TempDir()
	g, c := gwtest.Startf(t, toBucket, state, store.Address, "linger: 1ms, max_attempts: 3")
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.AwaitSignalCounts(g, 0, 1, 0)
	puts := store.Requests()
	gwtest.Equal(t, "requests", len(puts), 3)
	gwtest.Equal(t, "the last name", puts[2].URL.Path, puts[0].URL.Path)
}

func TestNoAnswerOfAStoreDropsASignalButItsSize(t *testing.T) {
	useKeys(t)
	store := gwtest.NewRecorder(t, 400)
	g, c := gwtest.Startf(t, toBucket, t.TempDir(), store.Address, "linger: 1ms")
	c.Want(202, "POST /", `{"n":1}`)
	for _, status := range []int64{400, 403, 404, 301, 500} {
		store.StatusCode.Store(status)
		gwtest.Await(t, fmt.Sprint("the cause ", status), func() bool {
			_, page := g.Admin("/status")
			return strings.Contains(page, fmt.Sprint("answered: ", status))
		})
	}
	gwtest.AwaitSignalCounts(g, 0, 0, 1)
	store.StatusCode.Store(413)
	gwtest.AwaitSignalCounts(g, 0, 1, 0)
	gwtest.Lacks(t, g.Log(), "the-secret")
}

func TestCredentialsComeFromTheUsualPlaces(t *testing.T) {
	role := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"AccessKeyId":"of-role","SecretAccessKey":"s","Token":"t","Expiration":"2200-01-01T00:00:00Z"}`)
	})
	file := gwtest.File(t, "credentials", "[ops]\r\naws_access_key_id = of-file\r\naws_secret_access_key = s\r\n")
	for id, variables := range map[string][]string{
		"of-file": {"AWS_SHARED_CREDENTIALS_FILE", file, "AWS_PROFILE", "ops"},
		"of-role": {"AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://" + role},
	} {
		useCredentials(t, variables...)
		store := gwtest.NewRecorder(t, 200)
		_, c := gwtest.Startf(t, toBucket, t.TempDir(), store.Address, "ack: delivered, linger: 1ms")
		c.Want(200, "POST /", `{"n":1}`)
		gwtest.Contains(t, store.Requests()[0].Header.Get("Authorization"), "Credential="+id+"/", "content-md5")
	}
}

func TestNothingIsSentWithoutCredentials(t *testing.T) {
	role := gwtest.NewRecorder(t, 200)
	useCredentials(t, "AWS_PROFILE", "misspelt", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://"+role.Address)
	store := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, toBucket, t.TempDir(), store.Address, "linger: 1ms")
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.Await(t, "the cause", func() bool { return strings.Contains(g.Log(), "found no AWS credentials") })
	gwtest.Equal(t, "requests", len(store.Requests())+len(role.Requests()), 0)
}

func TestOutageFetchesCredentialsOnce(t *testing.T) {
	var fetches atomic.Int64
	role := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprint(w, `{"AccessKeyId":"a","SecretAccessKey":"s","Expiration":"2200-01-01T00:00:00Z"}`)
	})
	useCredentials(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://"+role)
	store := gwtest.NewRecorder(t, 503)
	_, c := gwtest.Startf(t, toBucket, t.TempDir(), store.Address, "linger: 1ms")
	c.Want(202, "POST /", `{"n":1}`)
	store.Await(t, 3)
	gwtest.Equal(t, "fetches", fetches.Load(), 1)
}
