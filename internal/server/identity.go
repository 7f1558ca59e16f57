package server

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/url"
	"strings"
	"sync"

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

// Certificate describes a client's verified certificate, in text that a header can carry.
type Certificate struct {
	Subject, Issuer []byte
	// PEM returns it with percent-escapes.
	PEM func() []byte
	// Intermediates counts the further certificates that the client has shown, but for a root.
	Intermediates int
}

// noteCertificates keeps a verified chain.
func (p *Peer) noteCertificates(chain []*x509.Certificate) error {
	leaf := chain[0]
	subject, subjectErr := distinguishedName(leaf.RawSubject)
	issuer, issuerErr := distinguishedName(leaf.RawIssuer)
	if err := cmp.Or(subjectErr, issuerErr); err != nil {
		return fmt.Errorf("reading a name in the client certificate: %w", err)
	}
	p.certificates = chain
	p.identity = wire.Fields{
		wire.NewField("Client-Cert", ":"+base64.StdEncoding.EncodeToString(leaf.Raw)+":"), // RFC 9440
		wire.NewField("Client-Cert-Subject", subject),
	}
	p.Certificate = &Certificate{Subject: []byte(subject), Issuer: []byte(issuer), Intermediates: len(chain) - 1}
	if last := chain[len(chain)-1]; last != leaf && bytes.Equal(last.RawSubject, last.RawIssuer) {
		p.Certificate.Intermediates--
	}
	p.Certificate.PEM = sync.OnceValue(func() []byte {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})
		return []byte(strings.ReplaceAll(url.QueryEscape(string(text)), "+", "%20"))
	})
	return nil
}

// distinguishedName reads the raw name, since a pkix.Name holds one common name only, and forgets the order.
func distinguishedName(raw []byte) (string, error) {
	var name pkix.RDNSequence
	_, err := asn1.Unmarshal(raw, &name)
	return escapeForHeader(name.String()), err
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
