package store

import (
	"encoding/hex"
	"strconv"
	"time"
)

// rateScript is the generic cell rate algorithm, in microseconds. It takes the
// interval and the depth. The record's paid is when the client's bucket is full
// again, at the record's interval, which a reload may since have changed.
const rateScript = `local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local interval, depth = tonumber(ARGV[1]), tonumber(ARGV[2])
local r = redis.call('HMGET', KEYS[1], 'version', 'paid', 'interval')
if r[1] and r[1] ~= '1' then return {'unreadable', ''} end
local debt, verdict = 0, 'over'
if r[1] then debt = math.min(math.max(r[2] - now, 0) * (interval / r[3]), depth) end
if debt + interval <= depth then debt, verdict = debt + interval, 'counted' end
if verdict == 'counted' or r[3] ~= ARGV[1] then
  redis.call('HSET', KEYS[1], 'version', '1', 'paid', string.format('%.0f', now + debt), 'interval', ARGV[1])
  redis.call('PEXPIRE', KEYS[1], string.format('%.0f', debt / 1000 + 1))
end
return {verdict, string.format('%.0f', debt)}`

// Count counts a request of a client, if that leaves it owing at most depth.
// A request costs interval. debt is what the client owes afterwards.
func (s *Store) Count(client Digest, interval, depth time.Duration) (debt time.Duration, counted bool, err error) {
	cost := max(interval.Microseconds(), 1)
	args := []string{strconv.FormatInt(cost, 10), strconv.FormatInt(cost*int64(depth/interval), 10)}
	reply, err := s.run(step{script: rateScript, name: "gw:rate:" + hex.EncodeToString(client[:]), args: args})
	if err != nil {
		return 0, false, err
	}
	owed, err := strconv.ParseInt(reply[len(reply)-1], 10, 64)
	if err != nil {
		s.failures.Add(1)
		return 0, false, ErrUnreadable
	}
	return time.Duration(owed) * time.Microsecond, reply[0] == "counted", nil
}
