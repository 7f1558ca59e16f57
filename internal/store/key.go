package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"time"
	"unsafe"

	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/task"
)

// nowScript begins each script that needs the server's time, in milliseconds.
const nowScript = `local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
`

// A key's record is a hash. docs/store.md lists the fields, and test/e2e/testdata has a
// sample of each version. The version is in the record and not in its name, so that a
// replica which cannot read a record still sees that the key is taken.
//
// lookScript claims a free key, or else returns its record, with only those texts
// that are small. It takes the request, the owner or nothing to only look, the
// lease, the ttl, awaits, and what is small.
const lookScript = nowScript + `local r = redis.call('HMGET', KEYS[1], 'version', 'request', 'owner', 'lease', 'awaits', 'void', 'answer_bytes', 'result_bytes')
if not r[1] then
  if ARGV[2] == '' or r[6] and string.find(r[6], ARGV[2], 1, true) then return {'free'} end
  redis.call('HSET', KEYS[1], 'version', '2', 'request', ARGV[1], 'owner', ARGV[2], 'lease', string.format('%.0f', now + ARGV[3]), 'ttl', ARGV[4], 'awaits', ARGV[5])
  redis.call('PEXPIRE', KEYS[1], string.format('%.0f', ARGV[3] + ARGV[4]))
  return {'new'}
end
if r[1] ~= '1' and r[1] ~= '2' then return {'unreadable'} end
local function read(field, bytes)
  if bytes and tonumber(bytes) > tonumber(ARGV[6]) then return bytes, '' end
  local text = redis.call('HGET', KEYS[1], field) or ''
  return tostring(#text), #text > tonumber(ARGV[6]) and '' or text
end
local answerBytes, answer = read('answer', r[7])
local resultBytes, result = read('result', r[8])
local left = answerBytes == '0' and r[4] - now or 0
if left > 0 then redis.call('HSET', KEYS[1], 'watched', '1') end
return {r[1], r[2], r[3] or '', r[5] or '', string.format('%.0f', left), answerBytes, answer, resultBytes, result}`

// fetchScript takes the request and the owner that a look has found, and a field.
const fetchScript = `local r = redis.call('HMGET', KEYS[1], 'request', 'owner')
if r[1] ~= ARGV[1] or (r[2] or '') ~= ARGV[2] then return {'gone'} end
return {'found', redis.call('HGET', KEYS[1], ARGV[3]) or ''}`

// Why a key gives neither a claim nor a response, other than that the store failed.
var (
	ErrReused     = errors.New("the key is known with another request, or other credentials")
	ErrLost       = errors.New("the replica that ran the key's command stopped before it had the response; the command may have run")
	ErrRunning    = errors.New("the key's command is still running")
	ErrUnreadable = errors.New("the key's record has a format that this version of gw cannot read; nothing was sent")
)

// Digest stands for a client's key or a request, so that the store holds no credentials.
type Digest = [sha256.Size]byte

// Key is an idempotency key, and the request that came with it.
type Key struct {
	ID      Digest // of the route, the client and the key
	Request Digest // of what a repeat must share with the first request
	// RequestV1 returns Request as a record of version 1 has it.
	RequestV1 func() Digest
	TTL       time.Duration
	Awaits    bool // the record takes a reply
}

// Record is what the store has of a key. Its texts are shared, and must not be changed.
type Record struct {
	// Claimed means that the key was free. The command must be sent, and Use.End called.
	Claimed  bool
	Response []byte // how the command ended, or nil
	Result   []byte // from a reply, or nil
	Awaits   bool   // it takes a reply
}

// Use is one request's use of a key, from Store.Use to Close.
type Use struct {
	store   *Store
	key     Key
	memory  *budget.Account
	secret  [secretBytes]byte
	claim   *claim
	watch   *watch
	changed <-chan struct{} // as of just before the last look
}

// Use makes no round trip. memory counts the texts that are fetched.
func (s *Store) Use(key Key, memory *budget.Account) *Use {
	u := &Use{store: s, key: key, memory: memory}
	_, _ = rand.Read(u.secret[:]) // it never fails
	u.claim = &claim{name: recordName(key.ID[:]), request: hex.EncodeToString(key.Request[:]), owner: hex.EncodeToString(u.secret[:]), ttl: key.TTL}
	u.watch = s.watch(u.claim.name)
	return u
}

func recordName(id []byte) string { return "gw:key:" + hex.EncodeToString(id) }

// Close must be called once.
func (u *Use) Close() { u.store.unwatch(u.claim.name, u.watch) }

// Changed is closed once the record may differ from what Begin or Result last found.
func (u *Use) Changed() <-chan struct{} { return u.changed }

// Begin claims the key, or returns its record once that has a response or a result.
// While the command runs, on any replica, it waits. It returns ErrRunning if t is aborted, or at
// until, which may be zero. Only this package's errors and the budget's are fit to print.
func (u *Use) Begin(t *task.Task, until time.Time) (Record, error) {
	for {
		reply, err := u.look(u.claim.owner)
		if err != nil {
			if !errors.Is(err, ErrAway) {
				u.store.writeLater(u.claim, ending{void: true}) // the claim may have arrived, or may yet
			}
			return Record{}, err
		}
		if reply[0] == "new" {
			u.store.hold(u.claim)
			return Record{Claimed: true}, nil
		}
		found, err := u.parse(reply)
		if err != nil {
			return Record{}, err
		}
		switch {
		case found.response.bytes > 0 || found.result.bytes > 0:
			u.store.replays.Add(1)
			return u.fetchRecord(found)
		case found.leaseLeft <= 0:
			u.store.replays.Add(1)
			return Record{}, ErrLost
		case !awaitChange(t, u.changed, found.leaseLeft+time.Millisecond, until):
			return Record{}, ErrRunning
		}
	}
}

// Result returns the result of the key's reply, or nil if none has come. It claims nothing.
func (u *Use) Result() ([]byte, error) {
	reply, err := u.look("")
	if err != nil || reply[0] != "2" { // no other version takes replies
		return nil, err
	}
	found, err := u.parse(reply)
	if err != nil {
		return nil, err
	}
	return u.fetch(found, found.result)
}

func (u *Use) look(owner string) ([]string, error) {
	u.changed = u.store.nextChange(u.watch) // first, so that no change falls between the two
	args := []string{u.claim.request, owner, milliseconds(lease), milliseconds(u.key.TTL), flag(u.key.Awaits), strconv.Itoa(held.SmallBytes)}
	return u.store.run(step{script: lookScript, name: u.claim.name, args: args})
}

// summary is a record as lookScript returns it.
type summary struct {
	request, owner   string
	awaits           bool
	leaseLeft        time.Duration
	response, result storedText
}

type storedText struct {
	field string
	bytes int
	text  string // "" if it is not small
}

// parse refuses the record of another request.
func (u *Use) parse(reply []string) (*summary, error) {
	if len(reply) != 9 {
		return nil, ErrUnreadable
	}
	request := u.key.Request
	if reply[0] == "1" {
		request = u.key.RequestV1()
	}
	if reply[1] != hex.EncodeToString(request[:]) {
		return nil, ErrReused
	}
	left, _ := strconv.ParseInt(reply[4], 10, 64)
	responseBytes, _ := strconv.Atoi(reply[5])
	resultBytes, _ := strconv.Atoi(reply[7])
	return &summary{
		request: reply[1], owner: reply[2], awaits: reply[3] != "", leaseLeft: time.Duration(left) * time.Millisecond,
		response: storedText{"answer", responseBytes, reply[6]}, result: storedText{"result", resultBytes, reply[8]},
	}, nil
}

func (u *Use) fetchRecord(found *summary) (record Record, err error) {
	record.Awaits = found.awaits
	record.Result, err = u.fetch(found, found.result)
	if err == nil {
		record.Response, err = u.fetch(found, found.response)
	}
	return record, err
}

// fetch makes room for a text before it asks for it. Requests that want it at one time share a round trip.
func (u *Use) fetch(found *summary, t storedText) ([]byte, error) {
	if len(t.text) >= t.bytes {
		return bytesOf(t.text), nil
	}
	if err := held.AwaitRoom(u.memory, t.bytes); err != nil {
		return nil, err
	}
	shared, err, _ := u.store.fetches.Do(u.claim.name+found.request+found.owner+t.field, func() (any, error) {
		return u.store.run(step{script: fetchScript, name: u.claim.name, args: []string{found.request, found.owner, t.field}, bytes: t.bytes})
	})
	reply, _ := shared.([]string)
	if err != nil || len(reply) != 2 || len(reply[1]) != t.bytes {
		u.memory.Give(budget.Responses, t.bytes)
		return nil, errors.Join(err, errUnexpected)
	}
	return bytesOf(reply[1]), nil
}

// bytesOf saves the copy of a text that nobody changes. It returns nil for "".
func bytesOf(text string) []byte {
	if text == "" {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return ""
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
