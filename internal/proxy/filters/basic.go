package filters

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/wire"
)

// maxBasicBytes bounds a name with its password, since the cost of some hashes
// grows with the length. htpasswd takes 255 bytes of each.
const maxBasicBytes = 513

var wantPassword = wire.NewField("WWW-Authenticate", `Basic realm="gw", charset="UTF-8"`)

// basic admits the users of an htpasswd file (RFC 7617).
type basic struct {
	cfg  config.Basic
	file *passwordFile
	// Set when the config is put in force.
	cache *verifiedCache
	queue *hashQueue
}

func newBasic(env *Env) (filter.Filter, error) {
	cfg := env.Route.Basic
	if cfg == nil {
		return nil, nil
	}
	file, err := loadText(env, env.Passwords, "basic", cfg.File, maxCredentialFileMiB, parsePasswords)
	if err != nil {
		return nil, err
	}
	f := &basic{cfg: *cfg, file: file}
	useVerifiedCache(env, &f.cache)
	useHashQueue(env, &f.queue)
	return f, nil
}

func (f *basic) Traits() filter.Traits {
	if f.cfg.Forward {
		return filter.Traits{Guard: true}
	}
	return filter.Traits{Guard: true, Consumes: []string{"Authorization"}}
}

func (f *basic) checks() []string { return []string{fmt.Sprintf("basic %q", f.cfg.File)} }

func (f *basic) Request(r *filter.Request) filter.Verdict {
	const saltBytes = len(f.cache.salt)
	var salted [saltBytes + maxBasicBytes]byte
	encoded := credentials(r, "basic ")
	if base64.StdEncoding.DecodedLen(len(encoded)) > maxBasicBytes || len(encoded)%4 != 0 {
		return askForPassword(r)
	}
	n, err := canonicalBase64.Decode(salted[saltBytes:], encoded)
	name, password, found := bytes.Cut(salted[saltBytes:saltBytes+n], []byte(":"))
	if err != nil || !found {
		return askForPassword(r)
	}
	hash, known := f.file.users[string(name)]
	if !known {
		hash = f.file.decoy
	}
	copy(salted[:], f.cache.salt[:])
	key := verifiedKey{credential: sha256.Sum256(salted[:saltBytes+n]), keys: hash.digest}
	if !known || f.cache.get(&key) == nil {
		right, err := f.verify(r, key, hash, known, string(password))
		if err != nil {
			return filter.Verdict{Status: http.StatusServiceUnavailable, Detail: err.Error(), RetryAfter: time.Second}
		}
		if !right {
			return askForPassword(r)
		}
	}
	addIdentity(r, "basic", name)
	return filter.Admit()
}

func (f *basic) verify(r *filter.Request, key verifiedKey, hash *passwordHash, known bool, password string) (right bool, err error) {
	taskOf(r).Leave()
	return f.queue.run(r.Client, func() bool {
		// A browser sends several requests at once, and only the first needs the work.
		if known && f.cache.get(&key) != nil {
			return true
		}
		if !hash.MatchesPassword(password) || !known {
			return false
		}
		f.cache.put(&key, new(verified))
		return true
	})
}

func askForPassword(r *filter.Request) filter.Verdict {
	r.Reply = append(r.Reply, wantPassword)
	return filter.Refuse(http.StatusUnauthorized, "the route needs a valid name and password")
}

// canonicalBase64 refuses spare bits, by which one password would have several spellings, and a rate limit for each.
var canonicalBase64 = base64.StdEncoding.Strict()
