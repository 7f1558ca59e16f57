package store

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"

	"github.com/valkey-io/valkey-go"
)

const secretBytes = 16

// replyScript takes the owner, the result and the lease. The first reply stands. A
// short ttl must not end the record of a command that still runs.
const replyScript = `local r = redis.call('HMGET', KEYS[1], 'version', 'owner', 'awaits', 'result_bytes', 'ttl', 'answer_bytes')
if r[1] and r[1] ~= '1' and r[1] ~= '2' then return {'unreadable'} end
if r[2] ~= ARGV[1] or r[3] ~= '1' or r[4] then return {'ignored'} end
redis.call('HSET', KEYS[1], 'result', ARGV[2], 'result_bytes', tostring(#ARGV[2]))
redis.call('PEXPIRE', KEYS[1], string.format('%.0f', r[5] + (r[6] and 0 or ARGV[3])))
redis.pcall('PUBLISH', '` + endedChannel + `', KEYS[1])
return {'stored'}`

// WaitID names a key's record and the secret of its claim, so that any replica can
// take a reply with no index. A reply to an earlier claim of the key does not match.
type WaitID [sha256.Size + secretBytes]byte

// WaitID returns the id, as text, for the command that this use has claimed.
func (u *Use) WaitID() []byte {
	return base64.RawURLEncoding.AppendEncode(nil, slices.Concat(u.key.ID[:], u.secret[:]))
}

// ParseWaitID reports whether text is the id of a keyed command.
func ParseWaitID(text []byte) (id WaitID, ok bool) {
	if len(text) != base64.RawURLEncoding.EncodedLen(len(id)) {
		return id, false
	}
	n, err := base64.RawURLEncoding.Decode(id[:], text)
	return id, err == nil && n == len(id)
}

// Reply stores a result, which must never change afterwards, and wakes whoever waits for
// it on any replica. stored is false for an unknown or repeated id. The error is not fit to print.
func (s *Store) Reply(id WaitID, result []byte) (stored bool, err error) {
	args := []string{hex.EncodeToString(id[sha256.Size:]), valkey.BinaryString(result), milliseconds(lease)}
	reply, err := s.run(step{script: replyScript, name: recordName(id[:sha256.Size]), args: args, bytes: len(result)})
	if err != nil {
		return false, err
	}
	if reply[0] == "unreadable" {
		return false, ErrUnreadable
	}
	return reply[0] == "stored", nil
}
