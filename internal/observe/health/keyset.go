package health

import (
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// Keys is the kind of component for the keys of a token issuer. Its name is their URL.
const Keys = "keys"

// judgeKeySet makes no key set required: other routes serve on, and every replica would leave at once.
func judgeKeySet(now time.Time, k *status.KeySet) Component {
	c := Component{Kind: Keys, Name: k.URL, Status: Up}
	switch {
	case k.Error == "":
	case k.Keys == 0:
		c.note(Outage, "no token can be verified: "+k.Error)
	default:
		c.note(Impaired, "the keys of "+roundDuration(age(now, k.Fetched))+" ago still serve: "+k.Error)
	}
	return c
}
