package filters

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

const (
	// RFC 7518, sections 3.2 and 3.3.
	minSecretBytes = 32
	minRSABits     = 2048

	// algEd25519 is RFC 9864's name for EdDSA on that curve, which go-jose does not know.
	algEd25519 jose.SignatureAlgorithm = "Ed25519"
)

var coordinateBytes = map[string]int{"P-256": 32, "P-384": 48, "P-521": 66}

// jwk has the members of a JSON Web Key that verifying needs (RFC 7518, section 6).
type jwk struct {
	Type      string `json:"kty"`
	ID        string `json:"kid,omitempty"`
	Use       string `json:"use,omitempty"`
	Algorithm string `json:"alg,omitempty"`
	Curve     string `json:"crv,omitempty"`
	N         string `json:"n,omitempty"`
	E         string `json:"e,omitempty"`
	X         string `json:"x,omitempty"`
	Y         string `json:"y,omitempty"`
	K         string `json:"k,omitempty"`
}

// parse returns the key, or why it cannot be used. A secret counts only if
// the set is private: one that a URL gives out is none. No error quotes a secret.
func (j jwk) parse(private bool) (key jose.JSONWebKey, err error) {
	j.N, j.E = normalizeNumber(j.N, 0), normalizeNumber(j.E, 0)
	if j.Type == "EC" {
		j.X, j.Y = normalizeNumber(j.X, coordinateBytes[j.Curve]), normalizeNumber(j.Y, coordinateBytes[j.Curve])
	} else {
		j.X, j.K = normalizeBase64(j.X), normalizeBase64(j.K)
	}
	text, _ := json.Marshal(j) // strings cannot fail
	if err := key.UnmarshalJSON(text); err != nil {
		return key, errors.New(strings.TrimPrefix(err.Error(), "go-jose/go-jose: "))
	}
	switch value := key.Key.(type) {
	case []byte:
		if !private {
			return key, errors.New("a secret that is published is none")
		}
		if len(value) < minSecretBytes {
			return key, fmt.Errorf("the secret has %d bytes, and needs %d", len(value), minSecretBytes)
		}
	case *rsa.PublicKey:
		if value.N.BitLen() < minRSABits {
			return key, fmt.Errorf("it has %d bits, and needs %d", value.N.BitLen(), minRSABits)
		}
	case ed25519.PublicKey:
		key.Key, key.Algorithm = ed25519Verifier(value), "" // it has one algorithm, by two names
	}
	return key, nil
}

var toBase64URL = strings.NewReplacer("+", "-", "/", "_", "=", "")

func normalizeBase64(text string) string { return toBase64URL.Replace(text) }

// normalizeNumber gives a number the leading zeros that fill size bytes, and no others.
// Issuers drop those that RFC 7518 asks for, or add one for a sign, and go-jose refuses both.
func normalizeNumber(text string, size int) string {
	number, err := base64.RawURLEncoding.DecodeString(normalizeBase64(text))
	if err != nil || text == "" {
		return text
	}
	number = bytes.TrimLeft(number, "\x00")
	return base64.RawURLEncoding.EncodeToString(append(make([]byte, max(size-len(number), 0)), number...))
}

// ed25519Verifier is a jose.OpaqueVerifier that takes both names of its algorithm.
type ed25519Verifier ed25519.PublicKey

func (v ed25519Verifier) VerifyPayload(payload, signature []byte, algorithm jose.SignatureAlgorithm) error {
	if algorithm != jose.EdDSA && algorithm != algEd25519 || !ed25519.Verify(ed25519.PublicKey(v), payload, signature) {
		return errSignature
	}
	return nil
}
