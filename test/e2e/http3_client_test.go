package e2e_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"

	"github.com/gw/gw/internal/gwtest"
)

// http3Site is a gateway with HTTP/3 in front of one endpoint, which speaks HTTP/1.1.
type http3Site struct {
	*gwtest.Gateway
	t         *testing.T
	authority *gwtest.Authority
	cert      gwtest.Certificate
	endpoint  string
}

func startHTTP3(t *testing.T, keys gwtest.Keys, endpoint http.HandlerFunc) *http3Site {
	s := &http3Site{t: t, authority: gwtest.NewAuthority(t), endpoint: gwtest.Upstream(t, endpoint)}
	s.cert = s.authority.Issue(t, "127.0.0.1")
	s.Gateway = gwtest.Start(t, s.yaml(keys, "http3: true"))
	return s
}

func (s *http3Site) yaml(keys gwtest.Keys, tlsKeys string) string {
	keys.Listener += fmt.Sprintf(", tls: {cert: %q, key: %q, %s}", s.cert.CertFile, s.cert.KeyFile, tlsKeys)
	return keys.YAML(s.endpoint)
}

func (s *http3Site) reload(keys gwtest.Keys, tlsKeys string) {
	s.t.Helper()
	gwtest.Reload(s.t, s.Gateway, s.yaml(keys, tlsKeys))
}

func (s *http3Site) secure(certificates ...tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: s.authority.Pool, Certificates: certificates, NextProtos: []string{"h3"}, ServerName: "127.0.0.1"}
}

func (s *http3Site) client(certificates ...tls.Certificate) *gwtest.Client {
	return gwtest.NewHTTP3Client(s.t, s.Address(), s.secure(certificates...))
}

// begin returns a response whose body is still to be read.
func (s *http3Site) begin(c *gwtest.Client, req *http.Request) gwtest.Response {
	s.t.Helper()
	resp, err := c.Transport.RoundTrip(req)
	gwtest.Must(s.t, err)
	s.t.Cleanup(func() { resp.Body.Close() })
	return gwtest.Response{Response: resp}
}

func (s *http3Site) dial(config *quic.Config) *quic.Conn {
	s.t.Helper()
	conn, err := gwtest.DialQUIC(s.t.Context(), s.t, s.Address(), s.secure(), config)
	gwtest.Must(s.t, err)
	return conn
}

// sendFrames opens a request's stream, and leaves it open.
func sendFrames(t *testing.T, conn *quic.Conn, frames ...[]byte) *quic.Stream {
	t.Helper()
	stream, err := conn.OpenStreamSync(t.Context())
	gwtest.Must(t, err)
	gwtest.Must(t, stream.SetDeadline(time.Now().Add(gwtest.Timeout)))
	_, _ = stream.Write(bytes.Join(frames, nil)) // gw may refuse before it has read all
	return stream
}

func http3Frame(kind uint64, payload string) []byte {
	return append(quicvarint.Append(quicvarint.Append(nil, kind), uint64(len(payload))), payload...)
}

func dataFrame(payload string) []byte { return http3Frame(0, payload) }

// fieldsFrame takes lines as "name: value".
func fieldsFrame(lines ...string) []byte {
	var block strings.Builder
	encoder := qpack.NewEncoder(&block)
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		_ = encoder.WriteField(qpack.HeaderField{Name: name, Value: value})
	}
	return http3Frame(1, block.String())
}

func headFrame(method string, lines ...string) []byte {
	return fieldsFrame(append([]string{":method: " + method, ":scheme: https", ":authority: a", ":path: /"}, lines...)...)
}

// nextStatus returns the status of the next head, or the code with which the stream or its connection ended.
func nextStatus(stream *quic.Stream) string {
	in := quicvarint.NewReader(stream)
	_, err := quicvarint.Read(in)
	if err != nil {
		return codeOf(err)
	}
	size, _ := quicvarint.Read(in)
	block := make([]byte, size)
	if _, err := io.ReadFull(stream, block); err != nil {
		return codeOf(err)
	}
	status, _ := qpack.NewDecoder().Decode(block)()
	return status.Value
}

func codeOf(err error) string {
	if reset, ok := errors.AsType[*quic.StreamError](err); ok {
		return http3.ErrCode(reset.ErrorCode).String()
	}
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok {
		return "closed: " + http3.ErrCode(closed.ErrorCode).String()
	}
	return fmt.Sprint(err)
}
