package acme

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gw/gw/internal/statedir"
)

// folder is what is stored for one authority. It has the layout of certmagic.
// gw reads only keys and certificates. The .json beside each is part of that layout.
type folder struct{ root, authority string }

var (
	nameReplacer = strings.NewReplacer(" ", "_", "+", "_plus_", "*", "wildcard_", ":", "-", "..", "")
	unsafeInName = regexp.MustCompile(`[^\w@.-]`)
)

func safeName(text string) string {
	return unsafeInName.ReplaceAllString(nameReplacer.Replace(strings.ToLower(text)), "")
}

func folderOf(root, directory string) folder {
	u, _ := url.Parse(directory) // the config is valid
	path := strings.Trim(strings.ReplaceAll(u.Path, "/", "-"), "-")
	return folder{root, safeName(strings.TrimSuffix(u.Host+"-"+path, "-"))}
}

// certificateFiles returns the path of a host's files, without their extensions.
func (f folder) certificateFiles(host string) string {
	return filepath.Join(f.root, "certificates", f.authority, safeName(host), safeName(host))
}

func (f folder) loadCertificate(host string) (*tls.Certificate, error) {
	base := f.certificateFiles(host)
	pair, err := tls.LoadX509KeyPair(base+".crt", base+".key")
	if err != nil {
		return nil, err
	}
	return &pair, nil
}

func (f folder) storeCertificate(host string, cert *tls.Certificate) error {
	key, err := encodeKey(cert.PrivateKey.(*ecdsa.PrivateKey))
	if err != nil {
		return err
	}
	var chain []byte
	for _, der := range cert.Certificate {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	record, _ := json.Marshal(map[string][]string{"sans": {host}}) // which cannot fail
	return replaceFiles(f.certificateFiles(host), map[string][]byte{".key": key, ".crt": chain, ".json": record})
}

// accountFiles is like certificateFiles. With no email, any account that is there serves.
func (f folder) accountFiles(email string) string {
	users := filepath.Join(f.root, "acme", f.authority, "users")
	if keys, _ := fs.Glob(os.DirFS(users), "*/*.key"); email == "" && len(keys) > 0 {
		return filepath.Join(users, strings.TrimSuffix(keys[0], ".key"))
	}
	email = cmp.Or(email, "default")
	user, _, _ := strings.Cut(email, "@")
	return filepath.Join(users, safeName(email), safeName(user))
}

// accountKey returns the stored key. In place of one that is missing or damaged, it stores a new one.
func accountKey(base string) (crypto.Signer, error) {
	text, err := os.ReadFile(base + ".key")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key, nil
		}
	}
	key := newKey()
	text, err = encodeKey(key)
	if err != nil {
		return nil, err
	}
	return key, replaceFiles(base, map[string][]byte{".key": text})
}

func newKey() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // crypto/rand does not fail
	return key
}

func encodeKey(key *ecdsa.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalECPrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

// replaceFiles writes files, given by extension. None takes its name before all are on disk,
// so a full disk leaves the former ones whole.
func replaceFiles(base string, contents map[string][]byte) error {
	dir := filepath.Dir(base)
	if err := statedir.Make(dir); err != nil {
		return err
	}
	written := map[string]string{}
	for extension, content := range contents {
		file, err := os.CreateTemp(dir, ".new")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		_, err = file.Write(content)
		if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		written[extension] = file.Name()
	}
	for extension, name := range written {
		if err := os.Rename(name, base+extension); err != nil {
			return err
		}
	}
	return statedir.Sync(dir)
}
