package status

// Store is the server that replicas share, as this replica sees it.
type Store struct {
	Address string `json:"address"`
	Up      bool   `json:"up"`
	Error   string `json:"error,omitempty"` // why it is away

	// ShardError is why a part of a cluster takes no writes, while another part does.
	ShardError string `json:"shard_error,omitempty"`
	// Eviction is the policy by which a server may evict keys, and EvictionUnknown why gw cannot tell.
	Eviction        string `json:"eviction,omitempty"`
	EvictionUnknown string `json:"eviction_unknown,omitempty"`
	// ForKeys and ForLimits say whether a route has idempotency, and a shared rate limit.
	ForKeys, ForLimits bool `json:"-"`

	// RoundTrips counts those made for requests, and Failures the steps that had no reply or found the store away.
	RoundTrips uint64 `json:"round_trips"`
	Failures   uint64 `json:"failures"`
	Replays    uint64 `json:"replays"`
	Running    int    `json:"running"`   // keys whose lease this replica renews
	Unwritten  int    `json:"unwritten"` // ends of commands that wait for the store to return
}
