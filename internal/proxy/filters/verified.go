package filters

import (
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/gw/gw/internal/lifecycle"
)

const (
	maxVerifiedBytes = 16 << 20
	verifiedShards   = 16
	// verifiedOverhead stands for an entry's struct and its slot in a map.
	verifiedOverhead = 320
)

type digest = [sha256.Size]byte

// verifiedCache remembers the tokens and passwords that were right, for all
// routes together. It holds digests of them, never the credentials.
type verifiedCache struct {
	// salt keeps a password's digest from being looked up in a table.
	salt   [16]byte
	shards [verifiedShards]verifiedShard
}

type verifiedShard struct {
	mu      sync.RWMutex
	entries map[verifiedKey]*verified
	bytes   int
}

// verifiedKey has all that a check depends on, so that no entry outlives a
// changed password, rule or key, and nothing has to be removed at a reload.
type verifiedKey struct{ credential, rules, keys digest }

// verified is what a check has found. It is immutable. A password's is empty.
type verified struct {
	notBefore, expiry time.Time
	subject           []byte
	claims            [][]byte // as the rules list them; nil for one that is absent
	unmet             string   // the refusal for the first required claim that it lacks, or ""
}

func useVerifiedCache(env *Env, to **verifiedCache) {
	lifecycle.Declare(env.Parts, lifecycle.Part[*verifiedCache]{
		Name: "credentials",
		Open: func() (*verifiedCache, error) {
			c := new(verifiedCache)
			_, err := rand.Read(c.salt[:])
			return c, err
		},
		Use: func(c *verifiedCache) { *to = c },
	})
}

func (v *verified) size() int {
	const sliceHeader = 24
	size := verifiedOverhead + len(v.subject)
	for _, claim := range v.claims {
		size += sliceHeader + len(claim)
	}
	return size
}

func (c *verifiedCache) shardOf(key *verifiedKey) *verifiedShard {
	return &c.shards[key.credential[0]%verifiedShards]
}

func (c *verifiedCache) get(key *verifiedKey) *verified {
	s := c.shardOf(key)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[*key]
}

// put makes room by dropping entries at random, which keeps a part of the
// hits when there are more users than places.
func (c *verifiedCache) put(key *verifiedKey, v *verified) {
	s := c.shardOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[verifiedKey]*verified{}
	}
	if s.entries[*key] != nil {
		return
	}
	s.bytes += v.size()
	for oldKey, old := range s.entries {
		if s.bytes <= maxVerifiedBytes/verifiedShards {
			break
		}
		s.bytes -= old.size()
		delete(s.entries, oldKey)
	}
	s.entries[*key] = v
}
