package filters

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/wire"
)

// maxWebhookSecrets bounds how often a body is hashed.
const maxWebhookSecrets = 16

var (
	wantSignature = wire.NewField("WWW-Authenticate", `HMAC realm="gw"`)
	dot           = []byte(".")
)

// webhookScheme is how one kind of sender writes an HMAC-SHA256. What it signs
// is the id, the time and the body, as far as it has them, with dots between.
type webhookScheme struct {
	header    string
	separator byte   // between the items of header
	label     string // before each signature
	encode    func(dst, sum []byte) []byte

	idHeader   string
	timeHeader string
	timeLabel  string // before the time, if that is an item of header
	// base64Secret says that the key is the secret decoded, and not its text.
	base64Secret bool
	// alias, unless nil, has the names of the headers in a request without header.
	alias *webhookScheme
}

var webhookSchemes = map[string]*webhookScheme{
	"github": {header: "X-Hub-Signature-256", separator: ',', label: "sha256=", encode: hex.AppendEncode},
	"stripe": {header: "Stripe-Signature", separator: ',', label: "v1=", encode: hex.AppendEncode, timeLabel: "t="},
	"standard": {
		header: "Webhook-Signature", separator: ' ', label: "v1,", encode: base64.StdEncoding.AppendEncode,
		idHeader: "Webhook-Id", timeHeader: "Webhook-Timestamp", base64Secret: true,
		alias: &webhookScheme{header: "Svix-Signature", idHeader: "Svix-Id", timeHeader: "Svix-Timestamp"},
	},
}

// webhookSecret is one key of a scheme.
type webhookSecret struct {
	scheme *webhookScheme
	digest digest    // of the key
	macs   sync.Pool // of *mac
}

type mac struct {
	hash.Hash
	sum, text []byte
}

// hmacFilter admits the webhooks that one of its secrets has signed.
type hmacFilter struct {
	cfg     config.HMAC
	scheme  *webhookScheme
	secrets []*webhookSecret
}

func newHMAC(env *Env) (filter.Filter, error) {
	cfg := env.Route.HMAC
	if cfg == nil {
		return nil, nil
	}
	scheme := webhookSchemes[cfg.Scheme]
	secrets, err := loadFile(env, cfg.Scheme, cfg.SecretFile, maxCredentialFileMiB, scheme.parseSecrets)
	if err != nil {
		return nil, err
	}
	return &hmacFilter{cfg: *cfg, scheme: scheme, secrets: secrets}, nil
}

func (*hmacFilter) Traits() filter.Traits { return filter.Traits{Guard: true} }

func (f *hmacFilter) checks() []string {
	return []string{fmt.Sprintf("hmac %s %q %s", f.cfg.Scheme, f.cfg.SecretFile, f.cfg.Tolerance)}
}

func (f *hmacFilter) Request(r *filter.Request) filter.Verdict {
	state := stateOf(r)
	if r.Again {
		// The body is gone, but its secret is known.
		if slices.ContainsFunc(state.First.signers, f.hasSecret) {
			return filter.Admit()
		}
		return refuseSignature(r, "the secret that signed the request is no longer accepted")
	}
	list, id, stamp, complete := f.scheme.read(r)
	if !complete {
		return refuseSignature(r, "the route needs a webhook signature")
	}
	if stamp != nil && !f.isRecent(stamp, r.Time) {
		return refuseSignature(r, "the signature's time is too far from now")
	}
	state.signers = f.secrets // a reload may ask again while the body arrives
	body, err := r.Body()
	if err != nil {
		return filter.Verdict{}
	}
	for i, secret := range f.secrets {
		if secret.signed(list, id, stamp, body) {
			state.signers = f.secrets[i : i+1]
			return filter.Admit()
		}
	}
	return refuseSignature(r, "the signature does not fit the body")
}

func refuseSignature(r *filter.Request, detail string) filter.Verdict {
	r.Reply = append(r.Reply, wantSignature)
	return filter.Refuse(http.StatusUnauthorized, detail)
}

func (f *hmacFilter) hasSecret(other *webhookSecret) bool {
	return slices.ContainsFunc(f.secrets, func(s *webhookSecret) bool { return s.scheme == other.scheme && s.digest == other.digest })
}

func (f *hmacFilter) isRecent(stamp []byte, now time.Time) bool {
	seconds, ok := wire.ParseLength(stamp)
	return ok && seconds >= now.Add(-f.cfg.Tolerance).Unix() && seconds <= now.Add(f.cfg.Tolerance).Unix()
}

// read finds the list of signatures, and the id and time if the scheme has them.
func (s *webhookScheme) read(r *filter.Request) (list, id, stamp []byte, complete bool) {
	if s.alias != nil && r.Header.Get(s.header) == nil {
		return s.alias.read(r)
	}
	list = onlyValue(r, s.header)
	complete = len(list) > 0
	if s.idHeader != "" {
		id = onlyValue(r, s.idHeader)
		stamp = onlyValue(r, s.timeHeader)
		complete = complete && len(id) > 0 && len(stamp) > 0
	}
	if s.timeLabel != "" {
		stamp, _ = s.next(list, s.timeLabel)
		complete = complete && len(stamp) > 0
	}
	return list, id, stamp, complete
}

// next returns the first item of list that has a label, without that, and the rest of the list.
func (s *webhookScheme) next(list []byte, label string) (value, rest []byte) {
	for len(list) > 0 {
		var item []byte
		item, list, _ = bytes.Cut(list, []byte{s.separator})
		item = wire.Trim(item)
		if wire.HasPrefixFold(item, label) {
			return item[len(label):], list
		}
	}
	return nil, nil
}

// signed reports whether one signature in list is this secret's.
func (s *webhookSecret) signed(list, id, stamp, body []byte) bool {
	m := s.macs.Get().(*mac)
	defer s.macs.Put(m)
	m.Reset()
	for _, part := range [...][]byte{id, stamp} {
		if part != nil {
			m.Write(part)
			m.Write(dot)
		}
	}
	m.Write(body)
	m.sum = m.Sum(m.sum[:0])
	m.text = s.scheme.encode(m.text[:0], m.sum)
	for len(list) > 0 {
		var signature []byte
		signature, list = s.scheme.next(list, s.scheme.label)
		if hmac.Equal(signature, m.text) {
			return true
		}
	}
	return false
}

// parseSecrets reads one secret from each line. No error quotes a secret.
func (s *webhookScheme) parseSecrets(text string) (secrets []*webhookSecret, err error) {
	for number, line := range entries(text) {
		key := []byte(line)
		if !utf8.Valid(key) {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
		if s.base64Secret {
			key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(line, "whsec_"), "="))
			if err != nil || len(key) == 0 {
				return nil, fmt.Errorf("line %d: a Standard Webhooks secret is base64, with or without whsec_ before it", number)
			}
		}
		if len(secrets) == maxWebhookSecrets {
			return nil, fmt.Errorf("has more than %d secrets", maxWebhookSecrets)
		}
		secret := &webhookSecret{scheme: s, digest: sha256.Sum256(key)}
		secret.macs.New = func() any { return &mac{Hash: hmac.New(sha256.New, key)} }
		secrets = append(secrets, secret)
	}
	if len(secrets) == 0 {
		return nil, errors.New("holds no secret; a line that starts with # is a comment")
	}
	return secrets, nil
}
