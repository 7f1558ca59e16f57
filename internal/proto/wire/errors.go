package wire

import (
	"errors"
	"fmt"
)

// Why a request's head is refused. The texts reach clients, so they quote nothing.
var (
	ErrHead      = errors.New("malformed request line or header, or no Host")
	ErrHeadSize  = errors.New("the request head is over max_header_bytes")
	ErrHeadLines = errors.New("the request head has more than 1024 lines")
	// ErrTargetSize means that the request line alone is more than a head may be.
	ErrTargetSize = errors.New("the request line is over max_header_bytes")
	ErrTarget     = errors.New("the target is neither a path nor an http URL")
	ErrHost       = errors.New("more than one Host, or an invalid one")
	ErrConnect    = errors.New("CONNECT is for forward proxies")
	ErrVersion    = errors.New("the HTTP version is not 1.x")
)

// Why a call to an endpoint ends, other than by an abort or a fault of the connection.
var (
	ErrTimeout = errors.New("the endpoint did not respond in time")
	// ErrStalled is the ErrTimeout of an endpoint that took none of a flowing upload for its limit.
	ErrStalled = fmt.Errorf("%w: it stopped reading the request body", ErrTimeout)
	// ErrUpload means that the client's own body failed; its Upload knows why.
	ErrUpload = errors.New("the request body failed")
	// ErrBusy means that too many calls already wait for a connection.
	ErrBusy = errors.New("too many commands wait for a connection")
	// ErrShed is the ErrBusy of a call that waited, and was refused while its client still had time.
	ErrShed = fmt.Errorf("%w: the endpoint is overloaded", ErrBusy)
	// ErrPinsBusy is the ErrBusy of a login that needs a connection of its own.
	ErrPinsBusy = fmt.Errorf("%w: logins hold half of pool_size", ErrBusy)
	// ErrNoDescriptor is the ErrBusy of a call that needs a new connection while only the reserve is free.
	ErrNoDescriptor = fmt.Errorf("%w: the gateway is short of file descriptors", ErrBusy)
	// ErrUploadStalled means that the client's body stalled while others waited for its connection.
	ErrUploadStalled = errors.New("the request body stalled while other requests waited")
)
