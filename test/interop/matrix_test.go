package interop

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// The matrix puts one real program at a time before or behind gw, and sends the
// same messages through each pairing.

// message is POSTed to "/" + name + matrixQuery, with matrixNote as X-Note.
type message struct {
	name string
	body []byte
}

const (
	matrixQuery = "?q=a%20b%2Fc&q=%C3%A9"
	matrixNote  = `Mixed Case; q="a,  b"`

	// matrixSignal would change if anything decoded it and encoded it again.
	matrixSignal = "{\"z\": 1.0,\r\n\t\"a\":\"é \\u00e9 茶 🍵 <&>\", \"n\":12345678901234567890}"
)

var (
	smallCommand    = message{"small", gwtest.Noise(1000)}       // gw reads it whole
	largeCommand    = message{"large", gwtest.Noise(2<<20 + 1)}  // it is beyond every buffer and flow control window
	streamedCommand = message{"streamed", gwtest.Noise(300_001)} // clients send it with no length
	signalMessage   = message{"signal", []byte(matrixSignal)}

	allMessages        = []message{smallCommand, largeCommand, streamedCommand, signalMessage}
	messagesWithLength = []message{smallCommand, largeCommand, signalMessage}
)

// echoCommand responds with a line about the request's head, and then its body.
// The endpoints in testdata do the same.
func echoCommand(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the client sees a short echo
	fmt.Fprintf(w, "%s %s %s\n%s", r.Method, r.RequestURI, r.Header.Get("X-Note"), body)
}

// matrixRoutes sends signals to the pool "sink", and the rest to "app".
const matrixRoutes = `
routes:
  - {name: signals, path: /signal, pool: sink, signal: {}}
  - {name: commands, pool: app}
`

// matrixPools serves app and a sink, and returns their config with matrixRoutes.
func matrixPools(t *testing.T, app http.HandlerFunc) (string, *sink) {
	s := &sink{}
	return fmt.Sprintf("pools: {app: {endpoints: [%q]}, sink: {endpoints: [%q]}}%s", gwtest.Upstream(t, app), gwtest.Upstream(t, s.ServeHTTP), matrixRoutes), s
}

// sendWithGo returns a response for each message.
func sendWithGo(t *testing.T, client *http.Client, base string, messages []message) []response {
	t.Helper()
	var responses []response
	for _, m := range messages {
		var body io.Reader = bytes.NewReader(m.body)
		if m.name == streamedCommand.name {
			body = io.NopCloser(body) // hides the length
		}
		got, err := call(client, http.MethodPost, base+"/"+m.name+matrixQuery, http.Header{"X-Note": {matrixNote}}, body)
		if err != nil {
			t.Fatalf("%s: %v", m.name, err)
		}
		responses = append(responses, got)
	}
	return responses
}

// checkResponses wants each command echoed byte for byte, and the signal accepted.
func checkResponses(t *testing.T, messages []message, responses []response) {
	t.Helper()
	if len(responses) != len(messages) {
		t.Fatalf("%d responses to %d messages", len(responses), len(messages))
	}
	for i, m := range messages {
		got := responses[i]
		if m.name == signalMessage.name {
			if got.Status != http.StatusAccepted {
				t.Fatalf("the signal got %d %q", got.Status, got.Body)
			}
			continue
		}
		want := fmt.Sprintf("POST /%s%s %s\n%s", m.name, matrixQuery, matrixNote, m.body)
		if got.Status != http.StatusOK || got.Body != want {
			t.Errorf("%s:\n got %d, %s\nwant 200, %s", m.name, got.Status, summary(got.Body), summary(want))
		}
	}
}

func summary(body string) string {
	line, _, _ := strings.Cut(body, "\n")
	return fmt.Sprintf("%d bytes with SHA-256 %.8x, starting %.200q", len(body), sha256.Sum256([]byte(body)), line)
}

// checkSignal wants the sink to get matrixSignal, unchanged and alone.
func (s *sink) checkSignal(t *testing.T) {
	t.Helper()
	eventually(t, "the signal", func() bool { return len(s.sorted()) > 0 })
	if got := s.sorted(); !slices.Equal(got, []string{matrixSignal}) {
		t.Errorf("the sink got %q, want %q", got, matrixSignal)
	}
}
