package status

// Wait is the clients of an await route, or the replies of a replies route.
type Wait struct {
	Route    string `json:"route"`
	Waiting  int64  `json:"waiting"`
	TimedOut uint64 `json:"timed_out"` // clients that got the 202 after all
	Skipped  uint64 `json:"skipped"`   // clients that a limit kept from waiting
	Ignored  uint64 `json:"ignored"`   // replies that nobody waited for
}
