package status

import "time"

// SinkFailure is the last batch that a sink did not take.
type SinkFailure struct {
	Cause string    `json:"cause"` // such as "answered 401"
	Last  time.Time `json:"last"`
	// Since is when the failures began. It is zero once a batch is delivered.
	Since time.Time `json:"since,omitzero"`
}
