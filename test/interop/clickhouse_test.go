package interop

import (
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

var clickHouseEvents = flag.Int("events", 30_000, "how many events TestClickHouseExample sends, a multiple of 5000; its full size is 1000000")

// clickHouse is a server whose address and data outlast its process.
type clickHouse struct {
	*process
	dir, address string
}

func startClickHouse(t *testing.T) *clickHouse {
	c := &clickHouse{dir: t.TempDir(), address: gwtest.FreeAddress(t)}
	host, port, _ := net.SplitHostPort(c.address)
	gwtest.Must(t, os.WriteFile(filepath.Join(c.dir, "config.xml"), fmt.Appendf(nil, `<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>%s</listen_host><http_port>%s</http_port>
<path>%s/</path><mark_cache_size>100000000</mark_cache_size><timezone>UTC</timezone>
<profiles><default/></profiles><quotas><default/></quotas>
<users><default><password/><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></default></users>
</yandex>`, host, port, c.dir), 0o600))
	c.run(t)
	return c
}

func (c *clickHouse) run(t *testing.T) {
	cmd := exec.Command(program(t, "clickhouse-server", "clickhouse-server"), "--config-file=config.xml")
	cmd.Dir = c.dir
	c.process = start(t, cmd)
	c.awaitPort(t, c.address)
}

func (c *clickHouse) query(t *testing.T, sql string) string {
	t.Helper()
	got, err := call(newClient(&http.Transport{DisableKeepAlives: true}), http.MethodPost, "http://"+c.address, nil, strings.NewReader(sql))
	gwtest.Must(t, err)
	if got.Status != http.StatusOK {
		t.Fatalf("%s: %d %s", sql, got.Status, got.Body)
	}
	return strings.TrimSpace(got.Body)
}

// The events pass a kill of gw and a restart of ClickHouse, each with a backlog.
func TestClickHouseExample(t *testing.T) {
	const perRequest, badRows = 1000, 5
	db, client := startClickHouse(t), newClient(newTransport(t, http1))
	schema, err := os.ReadFile("../../examples/clickhouse/schema.sql")
	gwtest.Must(t, err)
	db.query(t, string(schema))
	config := signalExample(t, "clickhouse", db.address)
	text, err := os.ReadFile(config)
	gwtest.Must(t, err)
	gwtest.Must(t, os.WriteFile(config, []byte(strings.Replace(string(text), "signal:\n", "signal:\n      park_for: 1s\n", 1)), 0o600))
	g := &gateway{process: start(t, exec.Command(gwBinary, "run", "-c", config))}
	url := "http://" + g.listener(t, "public") + "/events"

	began, requests := time.Now(), *clickHouseEvents/perRequest
	bad, sum := map[string]bool{}, 0
	for request := range requests {
		switch request {
		case requests / 4:
			eventually(t, "a first insert", func() bool { return db.query(t, "SELECT count() FROM events") != "0" })
			g.end(syscall.SIGKILL)
			g = launch(t, "run", "-c", config)
			url = "http://" + g.listener(t, "public") + "/events"
		case requests / 2:
			db.end(syscall.SIGTERM)
		case requests * 3 / 4:
			db.run(t)
		}
		var body strings.Builder
		for id := request * perRequest; id < (request+1)*perRequest; id++ {
			if id%(*clickHouseEvents/badRows) == 777 {
				row := fmt.Sprintf(`{"id":%d,"value":"no number"}`, id)
				bad[row] = true
				body.WriteString(row)
				continue
			}
			sum += id
			fmt.Fprintf(&body, `{"id":%d,"time":%d,"name":"click","value":2.5}`, id, 1767225600+request)
		}
		got, err := call(client, http.MethodPost, url, nil, strings.NewReader(body.String()))
		gwtest.Must(t, err)
		if got.Status != http.StatusAccepted {
			t.Fatalf("gw responded with %d %s", got.Status, got.Body)
		}
	}
	eventually(t, "the backlog to be delivered", func() bool { return g.pendingSignals(t) == 0 })

	want := fmt.Sprintf("%d\t%d", requests*perRequest-len(bad), sum)
	if got := db.query(t, "SELECT count(), sum(id) FROM events FINAL"); got != want {
		t.Errorf("the count and the sum of ids are %s, want %s", got, want)
	}
	dead, letters := map[string]bool{}, deadLetters(t, config, "events")
	for _, letter := range letters {
		dead[letter.Signal] = strings.Contains(letter.Answer, "Cannot parse")
	}
	if !maps.Equal(dead, bad) {
		t.Errorf("the dead letters are %.1000s, want %v with their cause", fmt.Sprint(letters), slices.Sorted(maps.Keys(bad)))
	}
	t.Logf("%d events in %v: %s rows before FINAL, %d dead letters, %s INSERTs since the restart", requests*perRequest, time.Since(began).Round(time.Millisecond),
		db.query(t, "SELECT count() FROM events"), len(letters), db.query(t, "SELECT value FROM system.events WHERE event = 'InsertQuery'"))
}

// clickHouseRoute starts ClickHouse with the example's table, and gw with its config.
func clickHouseRoute(t *testing.T, tableSettings string) (db *clickHouse, g *gateway, config string, send func(from, to int, members string)) {
	db = startClickHouse(t)
	schema, err := os.ReadFile("../../examples/clickhouse/schema.sql")
	gwtest.Must(t, err)
	db.query(t, strings.TrimSuffix(strings.TrimSpace(string(schema)), ";")+tableSettings)
	config = signalExample(t, "clickhouse", db.address)
	g = launch(t, "run", "-c", config)
	client, url := newClient(newTransport(t, http1)), "http://"+g.listener(t, "public")+"/events"
	return db, g, config, func(from, to int, members string) {
		var body strings.Builder
		for id := from; id < to; id++ {
			fmt.Fprintf(&body, `{"id":%d,"time":1767225600,"name":"click","value":2.5%s}`, id, members)
		}
		got, err := call(client, http.MethodPost, url, nil, strings.NewReader(body.String()))
		gwtest.Must(t, err)
		if got.Status != http.StatusAccepted {
			t.Fatalf("gw responded %d %s", got.Status, got.Body)
		}
	}
}

func (c *clickHouse) awaitRows(t *testing.T, rows int) {
	t.Helper()
	eventually(t, fmt.Sprint(rows, " rows"), func() bool { return c.query(t, "SELECT uniqExact(id) FROM events") == fmt.Sprint(rows) })
}

func TestClickHouseGetsRowsWithANewColumnAfterTheAlter(t *testing.T) {
	const bad, good = 30_500, 1000 // so that one batch has both kinds
	db, g, config, send := clickHouseRoute(t, "")
	for id := 0; id < bad; id += 500 {
		send(id, id+500, `,"plan":"pro"`)
	}
	began := time.Now()
	send(bad, bad+good, "")
	db.awaitRows(t, good)
	heldUp := time.Since(began)
	eventually(t, "the others to be parked", func() bool {
		return strings.Contains(get(t, "http://"+g.admin+"/metrics"), fmt.Sprintf(`gw_signals_parked{route="events"} %d`, bad))
	})
	db.query(t, "ALTER TABLE events ADD COLUMN plan String")
	began = time.Now()
	db.awaitRows(t, bad+good)
	t.Logf("good rows were held up for %v; the others arrived %v after the ALTER", heldUp.Round(time.Millisecond), time.Since(began).Round(time.Millisecond))
	if letters := deadLetters(t, config, "events"); len(letters) > 0 {
		t.Errorf("%d dead letters, such as %v", len(letters), letters[0])
	}
}

func TestClickHouseWithTooManyPartsLosesNoRow(t *testing.T) {
	const rows, perRequest = 8000, 200
	db, g, config, send := clickHouseRoute(t, " SETTINGS parts_to_throw_insert = 2, parts_to_delay_insert = 2")
	db.query(t, "SYSTEM STOP MERGES")
	for id := 0; id < rows; id += perRequest {
		send(id, id+perRequest, "")
		time.Sleep(200 * time.Millisecond)
		if id%(10*perRequest) == 9*perRequest { // room for one more insert
			db.query(t, "SYSTEM START MERGES")
			db.query(t, "OPTIMIZE TABLE events")
			db.query(t, "SYSTEM STOP MERGES")
		}
	}
	db.query(t, "SYSTEM START MERGES")
	eventually(t, "the backlog to be delivered", func() bool {
		db.query(t, "OPTIMIZE TABLE events")
		return g.pendingSignals(t) == 0
	})
	db.awaitRows(t, rows)
	rejected := db.query(t, "SELECT value FROM system.events WHERE event = 'RejectedInserts'")
	letters := deadLetters(t, config, "events")
	t.Logf("%s inserts were refused for too many parts; %d dead letters", rejected, len(letters))
	if rejected == "" || len(letters) > 0 {
		t.Error("want some inserts refused, and no dead letter")
	}
}
