package statefun

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/youmark/pkcs8"
)

// tls reads the TLS keys of a transport; nil if it has none.
func (l *loader) tls(keys block) *tls.Config {
	ca, cert, key := keys.get("trust_cacerts"), keys.get("client_cert"), keys.get("client_key")
	if ca.node == nil && cert.node == nil && key.node == nil {
		return nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if text, ok := l.resource(ca); ok {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(text) {
			l.fail(ca, "the file holds no PEM certificate")
		}
	}
	switch {
	case cert.node == nil && key.node == nil:
	case cert.node == nil:
		l.fail(key, "needs client_cert")
	case key.node == nil:
		l.fail(cert, "needs client_key")
	default:
		c.Certificates = l.clientCertificate(cert, key, keys.get("client_key_password"))
	}
	return c
}

func (l *loader) clientCertificate(cert, key, password value) []tls.Certificate {
	certPEM, hasCert := l.resource(cert)
	keyPEM, hasKey := l.resource(key)
	if !hasCert || !hasKey {
		return nil
	}
	for found, rest := pem.Decode(keyPEM); found != nil; found, rest = pem.Decode(rest) {
		if found.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		if password.node == nil {
			l.fail(key, "the key is encrypted: set client_key_password to a file that holds its password")
		}
		secret, ok := l.resource(password)
		if !ok {
			return nil
		}
		if keyPEM, ok = decryptKey(found.Bytes, strings.TrimSuffix(string(secret), "\n")); !ok {
			l.fail(key, "the password is wrong, or the key is not encrypted by PBES2; `openssl pkcs8 -topk8 -v2 aes-256-cbc` converts it")
			return nil
		}
		break
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		l.fail(key, "%v", err)
	}
	return []tls.Certificate{pair}
}

func decryptKey(der []byte, password string) (keyPEM []byte, ok bool) {
	// The cipher panics on a damaged key, which must not end a running gateway.
	defer func() { ok = recover() == nil && ok }()
	key, _, err := pkcs8.ParsePrivateKey(der, []byte(password))
	if err != nil {
		return nil, false
	}
	der, err = x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err == nil
}

// resource reads the file that a key names, and reports whether it could.
func (l *loader) resource(v value) ([]byte, bool) {
	location, ok := l.text(v)
	if !ok {
		return nil, false
	}
	path, err := locate(location, filepath.Dir(l.file))
	var text string
	if err == nil {
		text, err = readText(path)
	}
	switch {
	case err == nil:
		return []byte(text), true
	case strings.HasSuffix(v.key, "password"): // by mistake, the value may be the password
		l.fail(v, "must name a readable file that holds the password")
	case strings.HasPrefix(location, "classpath:"):
		l.fail(v, "%v; gw looks for a classpath: file beside the module file", err)
	default:
		l.fail(v, "%v", err)
	}
	return nil, false
}

// locate turns a StateFun resource name into a path. The module's directory
// stands for both the class path and the working directory.
func locate(location, dir string) (path string, err error) {
	switch scheme, rest, _ := strings.Cut(location, ":"); {
	case scheme == "classpath":
		return filepath.Join(dir, rest), nil
	case scheme == "file":
		if path, err = url.PathUnescape(strings.TrimPrefix(rest, "//localhost")); err != nil {
			return "", err
		}
	case strings.HasPrefix(rest, "//"):
		return "", errors.New("must be a path, file:path or classpath:path")
	case strings.HasPrefix(location, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, location[1:]), err
	default:
		path = location
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	return filepath.Join(dir, path), nil
}
