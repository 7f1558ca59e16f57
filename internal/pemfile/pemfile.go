// Package pemfile reads certificates and keys from PEM files as people save
// them. Its errors never quote a file's contents.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/gw/gw/config"
)

func read(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	// A byte order mark hides the block after it, and joined files may have several.
	return bytes.ReplaceAll(text, []byte("\xef\xbb\xbf"), nil), err
}

// Authorities reads the certificates to trust.
func Authorities(path string) (*x509.CertPool, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// KeyPair reads a certificate chain and its private key, which a config gives
// as cert and key in the block named block.
func KeyPair(block, certPath, keyPath string) (pair tls.Certificate, faults config.Errors) {
	note := func(key string, err error) {
		if err != nil {
			faults = append(faults, config.Error{Key: block + key, Cause: err.Error()})
		}
	}
	cert, err := read(certPath)
	note(".cert", err)
	key, err := read(keyPath)
	note(".key", err)
	if faults == nil {
		pair, err = tls.X509KeyPair(cert, key)
		note(".cert", err)
	}
	return pair, faults
}
