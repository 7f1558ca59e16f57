package status

import "time"

// TLSListener is a listener that serves TLS.
type TLSListener struct {
	Name            string            `json:"name"`
	HandshakeErrors map[string]uint64 `json:"handshake_errors"` // by reason, each reason present
	Certificates    []Certificate     `json:"certificates"`
	HTTP3           *HTTP3            `json:"http3,omitempty"`
}

// HTTP3 is the part of a listener's clients that come over HTTP/3.
type HTTP3 struct {
	Connections int    `json:"connections"`
	Requests    uint64 `json:"requests"`
}

// Certificate is what a listener shows for one name. Its times are zero until ACME has got it.
type Certificate struct {
	Name      string    `json:"name"`
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	Error     string    `json:"error,omitempty"` // of the last ACME order
}
