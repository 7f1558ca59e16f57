package proxy

import "github.com/gw/gw/internal/proto/grpc"

// outcome is how a request ended. The set is closed, so it indexes arrays.
type outcome uint8

const (
	undecided outcome = iota // run the next phase
	pending                  // the action goes on when the task is woken

	// The client has its answer.
	answered // the endpoint's, whatever its status
	upgraded
	local // a redirect, a fixed answer or a preflight's
	queued
	delivered
	replied // the result of an awaited command

	// The answer is cut, or nobody is there for one.
	cut
	abandoned

	// gw refuses, or fails, with an error response of its own.
	malformed
	unauthorized
	forbidden
	refused
	filterUnavailable
	noRoute
	noFile
	wrongMethod
	slowRequest
	keyRunning
	bodyTooLarge
	targetTooLong
	badEncoding
	misdirected
	keyReused
	rateLimited
	queueFull
	headTooLarge
	panicked
	notImplemented
	unknownCoding
	broken
	answerTooLarge
	dropped
	unreachable
	overloaded
	closing
	unstored
	storeAway
	timedOut
	expired
	badVersion
	needsHTTP1
	looped

	numOutcomes
)

// outcomes gives each its label and, for gw's own answers, the status, the
// gRPC status, the error of Proxy-Status (RFC 9209, section 2.3) and the
// detail that is shown when the phase gave none.
var outcomes = [numOutcomes]struct {
	label      string
	status     int
	grpc       int
	proxyError string
	detail     string
}{
	answered:  {label: "answered"},
	upgraded:  {label: "upgraded"},
	local:     {label: "local"},
	queued:    {label: "queued"},
	delivered: {label: "delivered"},
	replied:   {label: "replied"},
	cut:       {label: "cut"},
	abandoned: {label: "abandoned"},

	malformed:         {"malformed", 400, grpc.InvalidArgument, "http_request_error", "the request is malformed"},
	unauthorized:      {"unauthorized", 401, grpc.Unauthenticated, "http_request_denied", "the route needs valid credentials"},
	forbidden:         {"forbidden", 403, grpc.PermissionDenied, "http_request_denied", "the route is closed to this client"},
	refused:           {"refused", 500, grpc.Unknown, "http_request_denied", "a filter refused the request"},
	filterUnavailable: {"filter_unavailable", 503, grpc.Unavailable, "destination_unavailable", "a filter could not judge the request; nothing was sent"},
	noRoute:           {"no_route", 404, grpc.Unimplemented, "destination_not_found", "no route matches the request"},
	noFile:            {"no_file", 404, grpc.Unimplemented, "destination_not_found", "the path names no file"},
	wrongMethod:       {"wrong_method", 405, grpc.Unimplemented, "http_request_error", "the route takes POST only"},
	slowRequest:       {"slow_request", 408, grpc.DeadlineExceeded, "http_request_error", "the request did not arrive in time"},
	keyRunning:        {"key_running", 409, grpc.Unavailable, "http_request_error", "the command with this idempotency key is still running; ask again"},
	bodyTooLarge:      {"body_too_large", 413, grpc.ResourceExhausted, "http_request_error", "the body is over max_request_bytes"},
	targetTooLong:     {"target_too_long", 414, grpc.ResourceExhausted, "http_request_error", "the request line is over max_header_bytes"},
	badEncoding:       {"bad_encoding", 415, grpc.InvalidArgument, "http_request_error", "the Content-Encoding is not supported"},
	misdirected:       {"misdirected", 421, grpc.Unavailable, "http_request_denied", "the host is served on another listener"},
	keyReused:         {"key_reused", 422, grpc.InvalidArgument, "http_request_error", "the idempotency key is known with another request, or other credentials"},
	rateLimited:       {"rate_limited", 429, grpc.ResourceExhausted, "http_request_denied", "the route's rate limit is reached"},
	queueFull:         {"queue_full", 429, grpc.ResourceExhausted, "http_request_denied", "the queue is full"},
	headTooLarge:      {"head_too_large", 431, grpc.ResourceExhausted, "http_request_error", "the head is over max_header_bytes"},
	panicked:          {"panicked", 500, grpc.Internal, "proxy_internal_error", "the gateway failed"},
	unknownCoding:     {"unknown_coding", 501, grpc.Unimplemented, "http_request_error", "the transfer coding is not supported"},
	notImplemented:    {"not_implemented", 501, grpc.Unimplemented, "proxy_internal_error", "a handler in gw cannot take over the connection"},
	broken:            {"broken", 502, grpc.Unavailable, "http_response_incomplete", "the endpoint gave no valid answer; the command may have run"},
	answerTooLarge:    {"answer_too_large", 502, grpc.ResourceExhausted, "http_response_body_size", "the answer is over payload_max_bytes; the command has run"},
	dropped:           {"dropped", 502, grpc.Unavailable, "http_response_incomplete", "the upstream did not take every signal"},
	unreachable:       {"unreachable", 503, grpc.Unavailable, "destination_unavailable", "no endpoint could be reached; nothing was sent"},
	overloaded:        {"overloaded", 503, grpc.Unavailable, "connection_limit_reached", "limits.max_inflight commands are in flight; nothing was sent"},
	closing:           {"closing", 503, grpc.Unavailable, "destination_unavailable", "a drain or a reload has closed the route; it takes no more signals"},
	unstored:          {"unstored", 503, grpc.Unavailable, "proxy_internal_error", "the signals could not be written to the disk"},
	storeAway:         {"store_away", 503, grpc.Unavailable, "proxy_internal_error", "the store of idempotency keys is away; nothing was sent"},
	timedOut:          {"timed_out", 504, grpc.DeadlineExceeded, "http_response_timeout", "the endpoint did not answer in time; the command may have run"},
	expired:           {"expired", 504, grpc.DeadlineExceeded, "http_response_timeout", "the signals were not delivered within their ttl"},
	badVersion:        {"bad_version", 505, grpc.Unimplemented, "http_request_error", "the HTTP version is not supported"},
	needsHTTP1:        {"needs_http1", 505, grpc.Unimplemented, "http_protocol_error", "the login needs HTTP/1.1"},
	looped:            {"looped", 508, grpc.Internal, "proxy_loop_detected", "the request has already passed this gateway"},
}
