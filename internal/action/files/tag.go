package files

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxHashed is the largest file whose tag is a hash of its bytes, and so the same on every replica.
	// A larger one would keep its first client waiting, and gets a hash of its stamp.
	maxHashed = 32 << 20
	maxTags   = 16384
)

// tags remembers the strong entity tags of files, so that each version is hashed once.
type tags struct {
	mu    sync.Mutex
	known map[stamp][]byte
}

func formatTag(size int64, sum uint64) []byte { return fmt.Appendf(nil, `"%x-%016x"`, size, sum) }

func tagOfBytes(data []byte) []byte { return formatTag(int64(len(data)), xxhash.Sum64(data)) }

func (t *tags) of(c *content, now time.Time) ([]byte, error) {
	s := c.stamp
	if s.size > maxHashed { // a device's number may differ after a restart
		return formatTag(s.size, xxhash.Sum64(fmt.Append(nil, s.inode, s.modified, s.changed))), nil
	}
	t.mu.Lock()
	tag := t.known[s]
	t.mu.Unlock()
	if tag != nil {
		return tag, nil
	}
	hash := xxhash.New()
	if _, err := io.Copy(hash, io.NewSectionReader(c.file, 0, s.size)); err != nil {
		return nil, err
	}
	tag = formatTag(s.size, hash.Sum64())
	if s.settled(now) {
		t.remember(s, tag)
	}
	return tag, nil
}

func (t *tags) remember(s stamp, tag []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = map[stamp][]byte{}
	}
	for other := range t.known { // a map's order is random
		if len(t.known) < maxTags {
			break
		}
		delete(t.known, other)
	}
	t.known[s] = tag
}
