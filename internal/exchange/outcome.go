package exchange

import (
	"github.com/gw/gw/internal/proto/grpc"
)

// Outcome is how a request ended. The set is closed, so it indexes arrays.
type Outcome uint8

// The outcomes. Their labels are in the metrics and the log.
const (
	Undecided Outcome = iota // run the next phase
	Pending                  // the action goes on when the task is woken

	// Relayed and the next five: the client has its response.
	Relayed // the endpoint's, whatever its status
	Upgraded
	Local // a redirect, a fixed response or a preflight's
	Queued
	Delivered
	Replied // the result of an awaited command

	// Cut and Abandoned: the response is not whole, or nobody is there for one.
	Cut
	Abandoned

	// Malformed and the rest: gw refuses, or fails, with an error response of its own.
	Malformed
	Unauthorized
	Forbidden
	Refused
	FilterUnavailable
	NoRoute
	NoFile
	WrongMethod
	SlowRequest
	KeyRunning
	BodyTooLarge
	TargetTooLong
	BadEncoding
	Misdirected
	KeyReused
	Invalid
	RateLimited
	QueueFull
	HeadTooLarge
	Panicked
	NotImplemented
	UnknownCoding
	Broken
	ResponseTooLarge
	Dropped
	Unreachable
	Overloaded
	Closing
	Unstored
	StoreAway
	TimedOut
	Expired
	BadVersion
	NeedsHTTP1
	Looped

	NumOutcomes
)

// outcomes gives each its label and, for gw's own responses, the status, the
// gRPC status, the error of Proxy-Status (RFC 9209, section 2.3) and the
// detail that is shown when the phase gave none.
var outcomes = [NumOutcomes]struct {
	label      string
	status     int
	grpc       int
	proxyError string
	detail     string
}{
	Relayed:   {label: "answered"},
	Upgraded:  {label: "upgraded"},
	Local:     {label: "local"},
	Queued:    {label: "queued"},
	Delivered: {label: "delivered"},
	Replied:   {label: "replied"},
	Cut:       {label: "cut"},
	Abandoned: {label: "abandoned"},

	Malformed:         {"malformed", 400, grpc.InvalidArgument, "http_request_error", "the request is malformed"},
	Unauthorized:      {"unauthorized", 401, grpc.Unauthenticated, "http_request_denied", "the route needs valid credentials"},
	Forbidden:         {"forbidden", 403, grpc.PermissionDenied, "http_request_denied", "the route is closed to this client"},
	Refused:           {"refused", 500, grpc.Unknown, "http_request_denied", "a filter refused the request"},
	FilterUnavailable: {"filter_unavailable", 503, grpc.Unavailable, "destination_unavailable", "a filter could not judge the request; nothing was sent"},
	NoRoute:           {"no_route", 404, grpc.Unimplemented, "destination_not_found", "no route matches the request"},
	NoFile:            {"no_file", 404, grpc.Unimplemented, "destination_not_found", "the path names no file"},
	WrongMethod:       {"wrong_method", 405, grpc.Unimplemented, "http_request_error", "the route takes POST only"},
	SlowRequest:       {"slow_request", 408, grpc.DeadlineExceeded, "http_request_error", "the request did not arrive in time"},
	KeyRunning:        {"key_running", 409, grpc.Unavailable, "http_request_error", "the command with this idempotency key is still running; ask again"},
	BodyTooLarge:      {"body_too_large", 413, grpc.ResourceExhausted, "http_request_error", "the body is over max_request_bytes"},
	TargetTooLong:     {"target_too_long", 414, grpc.ResourceExhausted, "http_request_error", "the request line is over max_header_bytes"},
	BadEncoding:       {"bad_encoding", 415, grpc.InvalidArgument, "http_request_error", "the Content-Encoding is not supported"},
	Misdirected:       {"misdirected", 421, grpc.Unavailable, "http_request_denied", "the host is served on another listener, or on a connection made for its name"},
	KeyReused:         {"key_reused", 422, grpc.InvalidArgument, "http_request_error", "the idempotency key is known with another request, or other credentials"},
	Invalid:           {"invalid", 422, grpc.InvalidArgument, "http_request_error", "a signal breaks the route's rules"},
	RateLimited:       {"rate_limited", 429, grpc.ResourceExhausted, "http_request_denied", "the route's rate limit is reached"},
	QueueFull:         {"queue_full", 429, grpc.ResourceExhausted, "http_request_denied", "the queue is full"},
	HeadTooLarge:      {"head_too_large", 431, grpc.ResourceExhausted, "http_request_error", "the head is over max_header_bytes"},
	Panicked:          {"panicked", 500, grpc.Internal, "proxy_internal_error", "the gateway failed"},
	UnknownCoding:     {"unknown_coding", 501, grpc.Unimplemented, "http_request_error", "the transfer coding is not supported"},
	NotImplemented:    {"not_implemented", 501, grpc.Unimplemented, "proxy_internal_error", "a handler in gw cannot take over the connection"},
	Broken:            {"broken", 502, grpc.Unavailable, "http_response_incomplete", "the endpoint gave no valid response; the command may have run"},
	ResponseTooLarge:  {"answer_too_large", 502, grpc.ResourceExhausted, "http_response_body_size", "the response is over payload_max_bytes; the command has run"},
	Dropped:           {"dropped", 502, grpc.Unavailable, "http_response_incomplete", "the upstream did not take every signal"},
	Unreachable:       {"unreachable", 503, grpc.Unavailable, "destination_unavailable", "no endpoint could be reached; nothing was sent"},
	Overloaded:        {"overloaded", 503, grpc.Unavailable, "connection_limit_reached", "limits.max_inflight commands are in flight; nothing was sent"},
	Closing:           {"closing", 503, grpc.Unavailable, "destination_unavailable", "a drain or a reload has closed the route; it takes no more signals"},
	Unstored:          {"unstored", 503, grpc.Unavailable, "proxy_internal_error", "the signals could not be written to the disk"},
	StoreAway:         {"store_away", 503, grpc.Unavailable, "proxy_internal_error", "the store of idempotency keys is away; nothing was sent"},
	TimedOut:          {"timed_out", 504, grpc.DeadlineExceeded, "http_response_timeout", "the endpoint did not respond in time; the command may have run"},
	Expired:           {"expired", 504, grpc.DeadlineExceeded, "http_response_timeout", "the signals were not delivered within their ttl"},
	BadVersion:        {"bad_version", 505, grpc.Unimplemented, "http_request_error", "the HTTP version is not supported"},
	NeedsHTTP1:        {"needs_http1", 505, grpc.Unimplemented, "http_protocol_error", "the login needs HTTP/1.1"},
	Looped:            {"looped", 508, grpc.Internal, "proxy_loop_detected", "the request has already passed this gateway"},
}

// String returns the outcome's label.
func (o Outcome) String() string { return outcomes[o].label }

// Status returns the status of gw's usual response to the outcome, or 0.
func (o Outcome) Status() int { return outcomes[o].status }

// Detail returns the text of that response.
func (o Outcome) Detail() string { return outcomes[o].detail }
