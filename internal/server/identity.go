package server

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
)

// Identity returns the fields that describe the client's verified certificate.
// A listener that no longer has authorities vouches for nobody.
func (r *Request) Identity() wire.Fields {
	if r.Settings.TLS == nil || r.Peer.identity == nil || r.Settings.TLSOf(r.Peer).ClientCAs == nil {
		return nil
	}
	return r.Peer.identity
}

func identityOf(leaf *x509.Certificate) (wire.Fields, error) {
	// leaf.Subject holds one common name only, and forgets the order.
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(leaf.RawSubject, &subject); err != nil {
		return nil, fmt.Errorf("reading the client certificate's subject: %w", err)
	}
	return wire.Fields{
		wire.NewField("Client-Cert", ":"+base64.StdEncoding.EncodeToString(leaf.Raw)+":"), // RFC 9440
		wire.NewField("Client-Cert-Subject", escapeForHeader(subject.String())),
	}, nil
}

// escapeForHeader writes as hex pairs (RFC 4514, section 2.4) the bytes of a
// distinguished name that a header would not carry.
func escapeForHeader(name string) string {
	if rest, ok := strings.CutSuffix(name, `\ `); ok {
		name = rest + `\20`
	}
	var out []byte
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' {
			out = fmt.Appendf(out, `\%02X`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}
