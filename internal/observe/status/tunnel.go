package status

// Tunnel is the connections of a tcp listener, or of a passthrough route, to one pool.
type Tunnel struct {
	Listener string `json:"listener,omitempty"` // empty for a route
	Route    string `json:"route,omitempty"`    // empty for a listener
	Pool     string `json:"pool"`

	Open     int64             `json:"open"`
	Outcomes map[string]uint64 `json:"outcomes"` // of those that have ended, each outcome present
	Received uint64            `json:"received"` // bytes from clients
	Sent     uint64            `json:"sent"`     // bytes to clients
}
