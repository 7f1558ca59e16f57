package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// challengeProtocol marks an ACME authority's look at a certificate. RFC 8737, section 4: no data follows.
const challengeProtocol = "acme-tls/1"

var (
	errChallenge = errors.New("the connection was for an ACME challenge")
	// ErrNoCertificate is for a GetCertificate that has none for the name.
	ErrNoCertificate = errors.New("no certificate for the name that the client asked for")
)

type handshakeReason int

const (
	reasonOther handshakeReason = iota
	reasonPlainHTTP
	reasonTimeout
	reasonClosed
	reasonRejected
	reasonVersion
	reasonNoCertificate
	reasonClientCertificate
	numHandshakeReasons
)

var handshakeLabels = [numHandshakeReasons]string{
	reasonOther: "other", reasonPlainHTTP: "plain_http", reasonTimeout: "timeout", reasonClosed: "closed", reasonRejected: "rejected",
	reasonVersion: "version", reasonNoCertificate: "no_certificate", reasonClientCertificate: "client_certificate",
}

// HandshakeErrors counts the TLS handshakes that failed on one listener.
type HandshakeErrors struct {
	counts [numHandshakeReasons]atomic.Uint64
}

// ByReason has every reason, even with a count of 0.
func (h *HandshakeErrors) ByReason() map[string]uint64 {
	counts := map[string]uint64{}
	for reason, label := range handshakeLabels {
		counts[label] = h.counts[reason].Load()
	}
	return counts
}

// requestStart matches the first five bytes of an HTTP request.
var requestStart = regexp.MustCompile(`^[A-Z]{3}([A-Z]{2}|[A-Z] | .)$`)

func reasonOf(err error) handshakeReason {
	header, notTLS := errors.AsType[tls.RecordHeaderError](err)
	operation, onSocket := errors.AsType[*net.OpError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	text := err.Error() // crypto/tls has no types for the other causes
	switch {
	case notTLS && header.Conn != nil && requestStart.Match(header.RecordHeader[:]):
		return reasonPlainHTTP
	case errors.Is(err, os.ErrDeadlineExceeded), task.IsAbort(err):
		return reasonTimeout
	case onSocket && operation.Op == "remote error":
		return reasonRejected
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.As(err, new(syscall.Errno)):
		return reasonClosed
	case errors.Is(err, ErrNoCertificate):
		return reasonNoCertificate
	case unverified, strings.Contains(text, "client didn't provide a certificate"):
		return reasonClientCertificate
	case strings.Contains(text, "unsupported versions"):
		return reasonVersion
	}
	return reasonOther
}

const plainHTTPText = "This port serves HTTPS, and the request came as plain HTTP. Use https://.\n"

var plainHTTPResponse = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\n" +
	"Content-Length: " + strconv.Itoa(len(plainHTTPText)) + "\r\n\r\n" + plainHTTPText

// failHandshake counts the failure, and tells a client that spoke plain HTTP.
func (c *conn) failHandshake(err error) {
	reason := reasonOf(err)
	c.server.HandshakeErrors.counts[reason].Add(1)
	if reason != reasonPlainHTTP {
		return
	}
	c.socket.Queue(buffer.Get(0).Append([]byte(plainHTTPResponse)))
	c.linger()
}
