package natssink_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/goleak"

	"github.com/gw/gw/internal/gwtest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server/ats.Register.func1"))
}

// toSubject takes a URL, more keys of the sink, and those of the signal block.
const toSubject = `
sinks: {bus: {nats: {url: %q, subject: events, %s}}}
routes: [{name: events, sink: bus, signal: {retry_backoff: 1ms, max_retry_backoff: 10ms, %s}}]`

func startServer(t *testing.T, opts *server.Options) *server.Server {
	opts.Host, opts.Port, opts.NoSigs, opts.NoLog, opts.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, true, t.TempDir()
	s, err := server.NewServer(opts)
	gwtest.Must(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	gwtest.Equal(t, "whether the server is ready", s.ReadyForConnections(gwtest.Timeout), true)
	return s
}

func connect(t *testing.T, s *server.Server, opts ...nats.Option) *nats.Conn {
	conn, err := nats.Connect("", append(opts, nats.InProcessServer(s))...)
	gwtest.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// addStream returns a function that gives each of the stream's messages as its id and text.
func addStream(t *testing.T, conn *nats.Conn, maxBytes int32) (messages func() []string) {
	js, err := conn.JetStream()
	gwtest.Must(t, err)
	_, err = js.AddStream(&nats.StreamConfig{Name: "s", Subjects: []string{"events"}, Storage: nats.MemoryStorage, MaxMsgSize: maxBytes})
	gwtest.Must(t, err)
	return func() (all []string) {
		for {
			m, err := js.GetMsg("s", uint64(len(all)+1))
			if err != nil {
				return all
			}
			all = append(all, m.Header.Get(nats.MsgIdHdr)+" "+string(m.Data))
		}
	}
}

// standIn responds in place of a stream.
func standIn(t *testing.T, conn *nats.Conn, respond func(*nats.Msg) string) {
	_, err := conn.Subscribe("events", func(m *nats.Msg) { _ = m.Respond([]byte(respond(m))) })
	gwtest.Must(t, err)
	gwtest.Must(t, conn.Flush())
}

const acknowledgement = `{"stream":"s","seq":1}`

func TestOnlyAStreamsAcknowledgementDelivers(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStream: true})
	g, c := gwtest.Startf(t, toSubject, "nats://"+gwtest.RefusingAddress(t), "", "")
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.AwaitSinkFailure(t, g, "connection refused")
	gwtest.Reloadf(t, g, toSubject, s.ClientURL(), "", "attempt_timeout: 300ms")
	gwtest.AwaitSinkFailure(t, g, "answered: no stream takes the subject")
	conn := connect(t, s)
	standIn(t, conn, func(*nats.Msg) string { return `{"ok":true}` })
	gwtest.AwaitSinkFailure(t, g, "gave no answer: context deadline exceeded")
	gwtest.AwaitSignalCounts(g, 0, 0, 1)
	messages := addStream(t, conn, 0)
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	gwtest.Equal(t, "messages", len(messages()), 1)
}

func TestRepeatIsOneMessageAndOtherIDsStayApart(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStream: true})
	messages := addStream(t, connect(t, s), 0)
	_, c := gwtest.Startf(t, toSubject, s.ClientURL(), "", "ack: delivered, concurrency: 1, id: {field: /id}")
	for range 2 {
		c.Want(200, "POST /", `{"id":"a"}{"id":"a "}{"id":"a\r\nX: y"}`)
	}
	gwtest.Equal(t, "messages", messages(), []string{`a {"id":"a"}`, `"a " {"id":"a "}`, `"a\r\nX: y" {"id":"a\r\nX: y"}`})
	c.Want(200, "POST /", `{}{}{"id":""}{"id":""}`)
	gwtest.Equal(t, "messages, with those that lack an id", len(messages()), 7)
}

func TestOnlyTheMessageThatIsTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStream: true, MaxPayload: 4000})
	messages := addStream(t, connect(t, s), 1000)
	g, c := gwtest.Startf(t, toSubject, s.ClientURL(), "", "key: /user, id: {field: /n}")
	c.Want(202, "POST /", fmt.Sprintf(`{"n":1}{"n":2,"a":"%2000s"}{"n":3}{"n":4,"a":"%5000s"}{"n":5}`, "", ""))
	gwtest.AwaitSignalCounts(g, 3, 2, 0)
	gwtest.Equal(t, "messages", messages(), []string{`1 {"n":1}`, `3 {"n":3}`, `5 {"n":5}`})
}

func TestFullStreamRefusesOnlyTheMessageThatCanNeverFit(t *testing.T) {
	t.Parallel()
	ofSize := func(n, size int) string { return fmt.Sprintf(`{"n":%d,"a":"%*s"}`, n, size-len(`{"n":1,"a":""}`), "") }
	for _, stream := range []struct {
		storage nats.StorageType
		subject string
		room    int // beside what the stream counts for a message
	}{{nats.FileStorage, "events", 932}, {nats.MemoryStorage, "*", 950}} {
		s := startServer(t, &server.Options{JetStream: true})
		js, err := connect(t, s).JetStream()
		gwtest.Must(t, err)
		_, err = js.AddStream(&nats.StreamConfig{Name: "s", Subjects: []string{stream.subject}, Storage: stream.storage, Discard: nats.DiscardNew, MaxBytes: 1000})
		gwtest.Must(t, err)
		g, c := gwtest.Startf(t, toSubject, s.ClientURL(), "", "concurrency: 1, id: {field: /n}")
		c.Want(202, "POST /", ofSize(1, stream.room+1)+ofSize(2, 20)+ofSize(3, 5000)+ofSize(4, stream.room-1))
		gwtest.AwaitSignalCounts(g, 1, 2, 1)
		gwtest.AwaitSinkFailure(t, g, "maximum bytes exceeded")
		gwtest.Must(t, js.PurgeStream("s"))
		gwtest.AwaitSignalCounts(g, 2, 2, 0)
	}
}

func TestLimitOfAnotherStreamWithTheSameNameRefusesNothing(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStream: true})
	conn := connect(t, s)
	js, err := conn.JetStream()
	gwtest.Must(t, err)
	_, err = js.AddStream(&nats.StreamConfig{Name: "s", Subjects: []string{"events.>"}, MaxBytes: 100})
	gwtest.Must(t, err)
	var tries atomic.Int64
	standIn(t, conn, func(*nats.Msg) string {
		if tries.Add(1) == 1 {
			return `{"error":{"code":503,"err_code":10077,"description":"maximum bytes exceeded"},"stream":"s","seq":0}`
		}
		return acknowledgement
	})
	g, c := gwtest.Startf(t, toSubject, s.ClientURL(), "", "concurrency: 1")
	c.Want(202, "POST /", fmt.Sprintf(`{"a":"%500s"}`, ""))
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
}

func TestKeyKeepsItsOrderWhenAStreamFailsOneMessage(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{})
	var mu sync.Mutex
	var seen int
	took := map[byte][]string{}
	standIn(t, connect(t, s), func(m *nats.Msg) string {
		mu.Lock()
		defer mu.Unlock()
		if seen++; seen%17 == 0 {
			return `{"error":{"code":503,"err_code":10077,"description":"maximum bytes exceeded"},"stream":"s","seq":0}`
		}
		user := m.Data[len(`{"user":`)]
		took[user] = append(took[user], string(m.Data))
		return acknowledgement
	})
	g, c := gwtest.Startf(t, toSubject, s.ClientURL(), "", "key: /user")
	var body strings.Builder
	want := map[byte][]string{}
	for n := range 100 {
		signal, user := fmt.Sprintf(`{"user":%d,"n":%d}`, n%3, n), '0'+byte(n%3)
		want[user] = append(want[user], signal)
		body.WriteString(signal)
	}
	c.Want(202, "POST /", body.String())
	gwtest.AwaitSignalCounts(g, 100, 0, 0)
	mu.Lock()
	defer mu.Unlock()
	gwtest.Equal(t, "what the stream took", took, want)
}

func TestBatchLargerThanTheWindowArrives(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStream: true})
	addStream(t, connect(t, s), 0)
	_, c := gwtest.Startf(t, toSubject, s.ClientURL(), "", "ack: delivered, max_batch: 5000")
	c.Want(200, "POST /", strings.Repeat("{}", 5000))
}

func TestPasswordOverTLS(t *testing.T) {
	t.Parallel()
	authority := gwtest.NewAuthority(t)
	s := startServer(t, &server.Options{
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "127.0.0.1").Certificate}}, TLSTimeout: 30, AuthTimeout: 30,
		Users: []*server.User{
			{Username: "ann", Password: "right-password"},
			{Username: "bob", Password: "right-password", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{">"}}}},
		},
	})
	standIn(t, connect(t, s, nats.UserInfo("ann", "right-password")), func(*nats.Msg) string { return acknowledgement })
	trust := fmt.Sprintf("tls: {ca: %q}", authority.CertFile)
	g, c := gwtest.Startf(t, toSubject, "nats://ann:right-password@"+s.Addr().String(), "tls: {}", "")
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.AwaitSinkFailure(t, g, "unknown authority")
	gwtest.Reloadf(t, g, toSubject, "nats://ann:wrong-password@"+s.Addr().String(), trust, "")
	gwtest.AwaitSinkFailure(t, g, "Authorization Violation")
	gwtest.Reloadf(t, g, toSubject, "nats://bob:right-password@"+s.Addr().String(), trust, "")
	gwtest.AwaitSinkFailure(t, g, "Permissions Violation")
	_, page := g.Admin("/status")
	gwtest.Reloadf(t, g, toSubject, "nats://ann:right-password@"+s.Addr().String(), trust, "")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	gwtest.Lacks(t, page+g.Log(), "-password")
}

func TestCredentialsFileAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	newKey := func(prefix nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(prefix)
		gwtest.Must(t, err)
		public, _ := pair.PublicKey()
		return pair, public
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	accountJWT, _ := jwt.NewAccountClaims(accountID).Encode(operator)
	userJWT, _ := jwt.NewUserClaims(userID).Encode(account)
	seed, _ := user.Seed()
	text, err := jwt.FormatUserConfig(userJWT, seed)
	gwtest.Must(t, err)
	accounts := new(server.MemAccResolver)
	gwtest.Must(t, accounts.Store(accountID, accountJWT))
	s := startServer(t, &server.Options{TrustedKeys: []string{operatorID}, AccountResolver: accounts, AuthTimeout: 30})
	standIn(t, connect(t, s, nats.UserCredentialBytes(text)), func(*nats.Msg) string { return acknowledgement })

	file := gwtest.File(t, "gw.creds", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	g, c := gwtest.Startf(t, toSubject, s.ClientURL(), "credentials: "+file, "ack: delivered")
	c.Want(200, "POST /", `{"n":1}`)
	err = g.ReloadYAML(fmt.Sprintf(toSubject, s.ClientURL(), "credentials: "+gwtest.File(t, "gw.creds", userJWT), ""))
	gwtest.Contains(t, fmt.Sprint(err), "sinks.bus.nats.credentials: needs a file with a user's JWT and seed")
}
