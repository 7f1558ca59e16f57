package config

import (
	"maps"
	"slices"
	"time"

	"github.com/gw/gw/internal/netaddr"
)

// Await holds a client whose command got 202 until a reply brings its result.
type Await struct {
	// Replies is the name of the route that takes the replies.
	Replies string `key:"replies"`
	// Timeout is how long a client is held.
	Timeout time.Duration `key:"timeout" default:"10s"`
}

// Replies takes the replies that clients on await routes wait for.
type Replies struct {
	// Advertise is the URL at which workers reach this route on this replica. The default is made from the listener's address.
	Advertise string `key:"advertise"`
}

// ReplyListener returns the listener whose address makes the URL of a replies
// route, or "" if each of its listeners takes every address of the machine.
func (c *Config) ReplyListener(r *Route) string {
	names := r.Listeners
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(c.Listeners))
	}
	for _, name := range names {
		if host, _, _ := netaddr.SplitHost(c.Listeners[name].Address); !isEveryHost(host) && c.Listeners[name].TCP == nil {
			return name
		}
	}
	return ""
}

func (v *validator) awaits(c *Config) {
	var replyRoutes []string
	for i := range c.Routes {
		if r := &c.Routes[i]; r.Replies != nil {
			replyRoutes = append(replyRoutes, r.Name)
			v.replies(item("routes", i)+".replies.advertise", c, r)
		}
	}
	slices.Sort(replyRoutes)
	for i := range c.Routes {
		key, r := item("routes", i)+".await", &c.Routes[i]
		switch {
		case r.Await == nil, !r.forwards():
		case r.Await.Replies == "":
			v.fail(key+".replies", "is required: the name of a route with replies")
		default:
			v.refer(key+".replies", "replies route", r.Await.Replies, replyRoutes)
		}
	}
}

func (v *validator) replies(key string, c *Config, r *Route) {
	const example = "such as http://${POD_IP}:8081/done"
	if text := r.Replies.Advertise; text != "" {
		if u, ok := netaddr.ParseHTTPURL(text); !ok || u.User != nil {
			v.fail(key, "must be an http or https URL with no password, "+example)
		}
	} else if len(r.AllHosts()) > 0 {
		v.fail(key, "is required on a route with a host: the URL at which workers reach this replica, "+example)
	} else if c.ReplyListener(r) == "" {
		v.fail(key, "is required, since the route's listener has no address that others can reach: the URL of this replica, "+example)
	}
}
