package statefun

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/proto/textfile"
)

// tls reads the TLS keys of a transport; nil if it has none.
func (l *loader) tls(keys block) *tls.Config {
	ca, cert, key := keys.get("trust_cacerts"), keys.get("client_cert"), keys.get("client_key")
	if ca.node == nil && cert.node == nil && key.node == nil {
		return nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if file := l.pemFile(ca); file != nil {
		var err error
		c.RootCAs, err = file.Authorities()
		if err != nil {
			l.fail(ca, "%v", err)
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
	certFile, keyFile := l.pemFile(cert), l.pemFile(key)
	if certFile == nil || keyFile == nil {
		return nil
	}
	if encrypted := keyFile.EncryptedKey(); encrypted != nil {
		if password.node == nil {
			l.fail(key, "the key is encrypted: set client_key_password to a file that holds its password")
		}
		secret, ok := l.resource(password)
		if !ok {
			return nil
		}
		plain, ok := decryptKey(encrypted, strings.TrimSuffix(string(secret), "\n"))
		if !ok {
			l.fail(key, "the password is wrong, or the key is not encrypted by PBES2; `openssl pkcs8 -topk8 -v2 aes-256-cbc` converts it")
			return nil
		}
		keyFile.SetDecryptedKey(plain)
	}
	pair, err := pemfile.Pair(certFile, keyFile)
	if err != nil {
		l.fail(key, "%v", err)
	}
	return []tls.Certificate{pair}
}

func decryptKey(der []byte, password string) (plain []byte, ok bool) {
	// The cipher panics on a damaged key, which must not end a running gateway.
	defer func() { ok = recover() == nil && ok }()
	key, _, err := pkcs8.ParsePrivateKey(der, []byte(password))
	if err != nil {
		return nil, false
	}
	plain, err = x509.MarshalPKCS8PrivateKey(key)
	return plain, err == nil
}

// pemFile reads the PEM file that a key names; nil if it could not.
func (l *loader) pemFile(v value) *pemfile.File {
	text, ok := l.resource(v)
	if !ok {
		return nil
	}
	location, _ := l.text(v)
	file, err := pemfile.Parse(location, string(text))
	if err != nil {
		l.fail(v, "%v", err)
	}
	return file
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
		text, err = textfile.Read(path, maxFileMiB)
	}
	switch {
	case err == nil:
		l.module.Files = append(l.module.Files, path)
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
