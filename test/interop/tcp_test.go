package interop

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// tcpGateway is a gw with one tcp listener, whose address stays through reloads and upgrades.
type tcpGateway struct {
	*watched
	host, port, listenerKeys string
	reloads                  int
}

// startTCPGateway takes further keys of the listener, each behind a comma.
func startTCPGateway(t *testing.T, endpoint, listenerKeys string) *tcpGateway {
	g := &tcpGateway{watched: startUpgradable(t, gwBinary, "routes: [{respond: {}}]"), listenerKeys: listenerKeys}
	g.host, g.port, _ = net.SplitHostPort(g.plain)
	g.await(t, "admin port open")
	g.reloadFor(endpoint, "")
	return g
}

func (g *tcpGateway) reloadFor(endpoint, tcpKeys string) {
	gwtest.Must(g.t, os.WriteFile(g.file, fmt.Appendf(nil, `
listeners: {plain: {address: %q, tcp: {pool: db%s}%s}}
admin: {address: %q}
pools: {db: {endpoints: [%q], probe: {type: tcp}}}`, g.plain, tcpKeys, g.listenerKeys, g.admin, endpoint), 0o600))
	g.signal(syscall.SIGHUP)
	g.reloads++
	g.until(g.t, "a reload", func() bool { return strings.Count(g.output(g.t), "config reloaded") == g.reloads })
}

// startShell runs a client that reads its commands from what is returned.
func startShell(t *testing.T, cmd *exec.Cmd) (*process, io.WriteCloser) {
	in, err := cmd.StdinPipe()
	gwtest.Must(t, err)
	return start(t, cmd), in
}

func postgresProgram(t *testing.T, name string) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return program(t, name, "postgresql")
}

// startPostgres returns the address of a server that trusts the user gw.
func startPostgres(t *testing.T) string {
	dir, err := os.MkdirTemp("", "gw-postgres") // t.TempDir is closed to another user
	gwtest.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(postgresProgram(t, name), append([]string{"-D", dir}, args...)...)
		cmd.Dir = dir
		if os.Geteuid() == 0 { // as which it refuses to run
			const nobody = 65534
			gwtest.Must(t, os.Chown(dir, nobody, nobody))
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	if out, err := command("initdb", "-U", "gw", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	address := gwtest.FreeAddress(t)
	server := start(t, command("postgres", "-h", "127.0.0.1", "-p", portOf(address), "-k", "", "-F"))
	t.Cleanup(func() { server.end(syscall.SIGINT) }) // so that its children end too
	server.await(t, "ready to accept connections")
	return address
}

func TestPsqlKeepsItsTransactionThroughReloads(t *testing.T) {
	database := startPostgres(t)
	g := startTCPGateway(t, database, "")
	psql, args := postgresProgram(t, "psql"), []string{"-XAtq", "-v", "ON_ERROR_STOP=1", "-h", g.host, "-p", g.port, "-U", "gw", "postgres"}
	query := func(sql string) string {
		return strings.TrimSpace(runIn(t, t.TempDir(), nil, psql, append([]string{"-c", sql}, args...)...))
	}
	session, in := startShell(t, exec.Command(psql, args...))
	fmt.Fprintln(in, "create table rows (n int); begin; select 'begun';")
	session.await(t, "begun")
	for n := range 10 {
		fmt.Fprintf(in, "insert into rows select generate_series(1, 10000); select 'step %d';\n", n)
		g.reloadFor(database, fmt.Sprintf(", deny: [10.%d.0.0/16]", n))
		gwtest.Equal(t, "rows that a new connection sees", query("select count(*) from rows"), "0")
		session.await(t, fmt.Sprint("step ", n))
	}
	fmt.Fprintln(in, "commit; select 'committed';")
	session.await(t, "committed")
	gwtest.Equal(t, "rows", query("select count(*) from rows"), "100000")
	gwtest.Equal(t, "bytes of a large result", len(query("copy (select repeat('x', 199) from rows) to stdout")), 100000*200-1)

	// psql cancels a query over a second connection.
	fmt.Fprintln(in, "select pg_sleep(600);")
	g.until(t, "the query", func() bool {
		return query("select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == "1"
	})
	gwtest.Must(t, session.cmd.Process.Signal(syscall.SIGINT))
	gwtest.Receive(t, "end of psql", session.exited)
	gwtest.Contains(t, session.output(t), "canceling statement due to user request")
}

func TestRedisCLIThroughReloadsAndAnUpgrade(t *testing.T) {
	first, second, cert := gwtest.FreeAddress(t), gwtest.FreeAddress(t), newCertificate(t)
	startRedis(t, first, "--port")
	startRedis(t, second, "--port")
	g := startTCPGateway(t, first, fmt.Sprintf(", tls: {cert: %q, key: %q}", cert.certFile, cert.keyFile))
	secure := []string{"--tls", "--cacert", cert.certFile}
	session, in := startShell(t, exec.Command(program(t, "redis-cli", "redis-tools"), append(secure, "-h", g.host, "-p", g.port)...))
	counted := 0
	count := func() {
		fmt.Fprint(in, strings.Repeat("incr n\n", 100))
		counted += 100
	}
	awaitCount := func() { session.await(t, `(?m)^`+strconv.Itoa(counted)+`$`) }
	count()
	awaitCount()
	// The session stays with its server, and new connections go to the other.
	for range 10 {
		count()
		g.reloadFor(second, "")
		redisCLI(t, g.plain, append(secure, "incr", "n")...)
	}
	awaitCount()
	gwtest.Equal(t, "the second server's count", redisCLI(t, second, "get", "n"), "10\n")

	g.signal(syscall.SIGUSR2)
	g.await(t, `"draining"`)
	count()
	awaitCount()
	gwtest.Equal(t, "the count after the upgrade", redisCLI(t, g.plain, append(secure, "incr", "n")...), "11\n")
	gwtest.Must(t, in.Close())
	gwtest.Receive(t, "end of the old process", g.exited)
	gwtest.Equal(t, "its exit status", g.cmd.ProcessState.ExitCode(), 0)
}

const nginxBehindPassthrough = `
server {
	listen %s ssl http2 proxy_protocol;
	ssl_certificate %s;
	ssl_certificate_key %s;
	return 200 "$server_protocol $ssl_server_name $proxy_protocol_addr:$proxy_protocol_port ";
}
`

func TestCurlReachesNginxByPassthroughAndShowsOnThePage(t *testing.T) {
	address, own, dir := gwtest.FreeAddress(t), gwtest.NewAuthority(t), t.TempDir()
	cert := own.Issue(t, "own.test")
	startNginx(t, fmt.Sprintf(nginxBehindPassthrough, address, cert.CertFile, cert.KeyFile)).awaitPort(t, address)
	g := startGateway(t, fmt.Sprintf(`
pools: {own: {endpoints: ["https://%s"], tls: {ca: %q, server_name: own.test}, transport: {proxy_protocol: true}, probe: {}, required: true}}
routes: [{name: nginx, host: own.test, passthrough: true, pool: own}, {respond: {}}]`, address, own.CertFile))
	g.awaitHealth(t, `"ready":true`)

	got := runIn(t, dir, nil, program(t, "curl", "curl"), "-sS", "--cacert", own.CertFile, "--connect-to", "::"+g.secure,
		"-w", "%{local_ip}:%{local_port}", "https://own.test/")
	if words := strings.Fields(got); len(words) != 4 || words[0] != "HTTP/2.0" || words[1] != "own.test" || words[2] != words[3] {
		t.Errorf("got %q, want nginx to name curl's own address", got)
	}
	b := openPage(t, g)
	b.expectText(".tunnels", "nginx", "passthrough → own")
	b.checkLooks()
}
