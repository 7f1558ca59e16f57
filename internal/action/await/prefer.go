package await

import (
	"bytes"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// PreferredWait returns how long a client will wait in all, or 0 if it sets no limit.
// timeout is its Gw-Timeout, or 0. With both of RFC 7240's preferences, it asks for
// the 202 after that wait.
func PreferredWait(request wire.Fields, timeout time.Duration) (limit time.Duration, wanted bool) {
	seconds, async := int64(-1), false
	for i := range request {
		if !wire.EqualFold(request[i].Name, "prefer") {
			continue
		}
		for rest := request[i].Value; len(rest) > 0; {
			var preference []byte
			preference, rest = wire.CutItem(rest)
			preference, _, _ = bytes.Cut(preference, []byte(";"))
			name, value, _ := bytes.Cut(preference, []byte("="))
			async = async || wire.EqualFold(wire.Trim(name), "respond-async")
			n, ok := wire.ParseLength(bytes.Trim(value, " \t\""))
			if ok && seconds < 0 && wire.EqualFold(wire.Trim(name), "wait") {
				seconds = min(n, 1<<31)
			}
		}
	}
	limit = time.Duration(max(seconds, 0)) * time.Second
	if timeout > 0 && (limit == 0 || timeout < limit) {
		limit = timeout
	}
	return limit, seconds > 0 || seconds < 0 && !async
}
