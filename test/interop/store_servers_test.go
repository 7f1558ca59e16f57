package interop

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// aclFile has the user gw, with the least access list that the manual gives, and more.
func aclFile(t *testing.T, more string) string {
	const least = "~gw:* &gw:* +eval +time +set +del +hget +hmget +hset +pexpire +publish +subscribe +unsubscribe +ping +select"
	return gwtest.File(t, "users.acl", strings.TrimSpace("user gw on >sesame "+least+" "+more)+"\n")
}

func redisCLI(t *testing.T, address string, words ...string) string {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	return runIn(t, t.TempDir(), nil, program(t, "redis-cli", "redis-tools"), append([]string{"-h", host, "-p", port}, words...)...)
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func (g *gateway) awaitHealth(t *testing.T, text string) {
	t.Helper()
	g.until(t, text, func() bool { return strings.Contains(get(t, "http://"+g.admin+"/health"), text) })
}

// awaitedShop is two replicas with idempotency, await and a shared rate limit, in front of a service that accepts each order.
type awaitedShop struct {
	t       *testing.T
	a, b    *gateway
	client  *http.Client
	waitIDs sync.Map // by key
}

func startAwaitedShop(t *testing.T, store string) *awaitedShop {
	s := &awaitedShop{t: t, client: newClient(newTransport(t, http1))}
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Idempotency-Key")
		if _, again := s.waitIDs.LoadOrStore(key, r.Header.Get("Gw-Wait-Id")); again {
			t.Errorf("%s ran twice", key)
		}
		if strings.HasPrefix(key, "slow") {
			time.Sleep(11 * time.Second) // past its first lease
		}
		w.WriteHeader(http.StatusAccepted)
	})
	const routes = "idempotency: {}, rate_limit: {requests: 100000, per: 1m, shared: true}, await: {replies: done, timeout: 10m}}, {name: done, path: /done, replies: {}"
	s.a, s.b = startReplica(t, store, endpoint, routes), startReplica(t, store, endpoint, routes)
	return s
}

// resultOf is large for every tenth key, so that it takes a connection of its own.
func resultOf(key string) string {
	if strings.HasSuffix(key, "0") {
		return fmt.Sprintf("%q", key+strings.Repeat(".", 200_000))
	}
	return fmt.Sprintf("%q", key)
}

func (s *awaitedShop) wantResult(g *gateway, key string) {
	var status int
	var text string
	gwtest.Within(patience, func() bool {
		status, text = order(s.client, g, key, patience)
		return status != http.StatusServiceUnavailable
	})
	if status != http.StatusOK || text != " "+resultOf(key) {
		s.t.Errorf("%s: got %d %.200s", key, status, text)
	}
}

// place has a client wait on each replica for each of 20 keys, and then sends the replies to one.
func (s *awaitedShop) place(prefix string) (keys []string) {
	var clients sync.WaitGroup
	defer clients.Wait()
	for n := range 20 {
		key := fmt.Sprint(prefix, n)
		keys = append(keys, key)
		clients.Go(func() { s.wantResult(s.a, key) })
		clients.Go(func() { s.wantResult(s.b, key) })
	}
	for _, g := range []*gateway{s.a, s.b} {
		g.until(s.t, "20 clients to wait", func() bool {
			return strings.Contains(get(s.t, "http://"+g.admin+"/metrics"), `gw_commands_awaiting{route="orders"} 20`)
		})
	}
	var replies strings.Builder
	for _, key := range keys {
		id, _ := s.waitIDs.Load(key)
		fmt.Fprintf(&replies, "{\"waitId\": %q, \"result\": %s}\n", id, resultOf(key))
	}
	eventually(s.t, "the replies to be taken", func() bool {
		response, err := s.client.Post("http://"+s.b.plain+"/done", "application/json", strings.NewReader(replies.String()))
		gwtest.Must(s.t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusNoContent
	})
	return keys
}

func TestStoreIsAClusterThatLosesTheNodeInItsURL(t *testing.T) {
	t.Parallel()
	var addresses []string
	var nodes []*process
	for range 6 {
		address := gwtest.FreeAddress(t)
		addresses = append(addresses, address)
		nodes = append(nodes, startRedis(t, address, "--port", "--cluster-enabled", "yes", "--cluster-port", portOf(gwtest.FreeAddress(t)),
			"--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0", "--aclfile", aclFile(t, "+info +cluster|slots +cluster|shards +asking")))
	}
	redisCLI(t, addresses[0], slices.Concat([]string{"--cluster", "create"}, addresses, []string{"--cluster-replicas", "1", "--cluster-yes"})...)
	for _, address := range addresses {
		eventually(t, "the cluster", func() bool { return strings.Contains(redisCLI(t, address, "cluster", "info"), "cluster_state:ok") })
	}
	s := startAwaitedShop(t, "url: redis://gw:sesame@"+addresses[0])
	keys := s.place("slow")
	for _, primary := range addresses[:3] {
		if !strings.Contains(redisCLI(t, primary, "keys", "gw:key:*"), "gw:key:") {
			t.Errorf("the shard %s has no key", primary)
		}
	}

	// The slots of one shard move to another while keys are in use.
	from, to := redisCLI(t, addresses[1], "cluster", "myid"), redisCLI(t, addresses[2], "cluster", "myid")
	reshard := start(t, exec.Command("redis-cli", "--cluster", "reshard", addresses[1], "--cluster-yes", "--cluster-slots", "1000",
		"--cluster-from", strings.TrimSpace(from), "--cluster-to", strings.TrimSpace(to)))
	keys = append(keys, s.place("moving")...)
	<-reshard.exited
	if !reshard.cmd.ProcessState.Success() {
		t.Fatal("the slots did not move")
	}

	redisCLI(t, addresses[2], "config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
	s.a.awaitHealth(t, "may evict keys (allkeys-lru)")

	nodes[0].end(syscall.SIGKILL)
	s.a.awaitHealth(t, "is away")
	for _, key := range append(keys, s.place("after")...) {
		s.wantResult(s.a, key)
	}
}

func TestStoreFollowsSentinelToANewPrimary(t *testing.T) {
	t.Parallel()
	primary, standby := gwtest.FreeAddress(t), gwtest.FreeAddress(t)
	options := []string{"--repl-diskless-sync-delay", "0", "--aclfile", aclFile(t, "+info +role")}
	first := startRedis(t, primary, "--port", options...)
	startRedis(t, standby, "--port", append(options, "--replicaof", "127.0.0.1", portOf(primary))...).await(t, "Finished with success")
	sentinel := gwtest.FreeAddress(t)
	watcher := start(t, exec.Command(program(t, "redis-server", "redis-server"), gwtest.File(t, "sentinel.conf", fmt.Sprintf(`
bind 127.0.0.1
port %s
dir %q
requirepass watch
sentinel monitor shop 127.0.0.1 %s 1
sentinel down-after-milliseconds shop 2000
sentinel failover-timeout shop 5000
`, portOf(sentinel), t.TempDir(), portOf(primary))), "--sentinel"))
	watcher.await(t, `\+slave slave`)

	// The first sentinel of the URL is down.
	s := startAwaitedShop(t, fmt.Sprintf("url: 'redis://gw:sesame@%s/2?master_set=shop&addr=%s', sentinel_password: watch", gwtest.FreeAddress(t), sentinel))
	keys := s.place("before")
	eventually(t, "the standby to have every result", func() bool {
		const count = "local n = 0 for _, k in ipairs(redis.call('KEYS', 'gw:key:*')) do n = n + redis.call('HEXISTS', k, 'result') end return n"
		return strings.TrimSpace(redisCLI(t, standby, "-n", "2", "eval", count, "0")) == "20"
	})
	first.end(syscall.SIGKILL)
	for _, key := range append(keys, s.place("after")...) {
		s.wantResult(s.b, key)
	}
}

func TestUserWhoMayNotRunInfoKeepsWorking(t *testing.T) {
	t.Parallel()
	address := gwtest.FreeAddress(t)
	startRedis(t, address, "--port", "--aclfile", aclFile(t, ""))
	s := startAwaitedShop(t, "url: redis://gw:sesame@"+address+"/1")
	s.place("k")
	s.a.await(t, "gw cannot check whether the store may evict keys")
	s.a.awaitHealth(t, "gw cannot check whether the store may evict keys")
	if health := get(t, "http://"+s.a.admin+"/health"); strings.Contains(health, "DEGRADED") {
		t.Errorf("the health is %s", health)
	}
}

func TestResponseThatTheStoreRefusesCostsOnlyItsOwnBody(t *testing.T) {
	t.Parallel()
	address, client := gwtest.FreeAddress(t), newClient(newTransport(t, http1))
	startRedis(t, address, "--port", "--proto-max-bulk-len", "1mb")
	large := strings.Repeat("x", 1<<20)
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/made")
		if r.Header.Get("Idempotency-Key") == "large" {
			fmt.Fprint(w, large)
		}
	})
	g := startReplica(t, "url: redis://"+address, endpoint, "idempotency: {}")
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, want := range []string{"/made " + large, "/made "} {
			if status, text := order(client, g, "large", patience); status != http.StatusOK || text != want {
				t.Errorf("got %d and %d bytes, want %d", status, len(text), len(want))
			}
		}
	}()
	for n := 0; ; n++ {
		if status, text := order(client, g, fmt.Sprint(n), patience); status != http.StatusOK {
			t.Errorf("another key got %d %s", status, text)
		}
		select {
		case <-done:
			g.await(t, "the store refuses a response")
			return
		default:
		}
	}
}
