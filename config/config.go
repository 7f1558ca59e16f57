// Package config describes a gateway as Go values, one field for each config
// key. It fills in defaults and judges values; it reads no file and opens no
// socket.
//
// A zero field takes its default. Where zero is a setting of its own, the
// field is a pointer and nil takes the default.
package config

import "time"

// Size is a number of bytes.
type Size int64

// Config is a whole gateway.
type Config struct {
	// Listeners are the addresses that clients connect to.
	Listeners map[string]Listener `key:"listeners"`
	// Admin is the port for metrics, health and the status page.
	Admin Admin `key:"admin"`
	// Log sets what gw writes to standard error.
	Log Log `key:"log"`
	// Tracing sends spans to an OpenTelemetry collector.
	Tracing *Tracing `key:"tracing"`
	// Shutdown times the drain.
	Shutdown Shutdown `key:"shutdown"`
	// Limits holds the bounds of the whole gateway.
	Limits Limits `key:"limits"`
	// Health holds the thresholds of health.
	Health Health `key:"health"`
	// ACME is the authority for automatic certificates.
	ACME *ACME `key:"acme"`
	// StateDir is the folder for spools, dead letters and ACME's certificates. The default is $STATE_DIRECTORY, or else the config file's name with .state, beside it.
	StateDir string `key:"state_dir" file:"true" written:"true"`
	// Store is the Valkey or Redis server that replicas share.
	Store *Store `key:"store"`
	// Include names files whose pools and routes join this file's. Only a config file can have it.
	Include []string `key:"include"`
	// Pools are the groups of endpoints that routes send to.
	Pools map[string]Pool `key:"pools"`
	// Sinks are the brokers and object stores that signal routes send to.
	Sinks map[string]Sink `key:"sinks"`
	// Routes are the rules that say where requests go.
	Routes []Route `key:"routes"`

	// Sources are the files that this config was read from, so that no files route serves them.
	Sources []string
	// Disposable lets Complete, and so a reload, take over Routes and Pools in place of copying them. The config must not be used afterwards.
	Disposable bool
}

// Admin is the port for metrics, health and the status page.
type Admin struct {
	// Address is the host and port to listen on.
	Address string `key:"address" default:"127.0.0.1:9901"`
	// Pprof serves Go profiles under /debug/pprof/.
	Pprof bool `key:"pprof"`
}

// Log sets what gw writes to standard error.
type Log struct {
	// Level is the least severe level that is written.
	Level string `key:"level" default:"info" enum:"debug,info,warn,error"`
	// Access writes one line for each request.
	Access bool `key:"access"`
	// AccessFields adds to each line of the access log.
	AccessFields *AccessFields `key:"access_fields"`
}

// Shutdown times the drain.
type Shutdown struct {
	// Delay is how long gw serves on while /readyz already fails.
	Delay time.Duration `key:"delay"`
	// Timeout is how long commands and signals then get to finish.
	Timeout time.Duration `key:"timeout" default:"20s"`
}

// Limits bound the whole gateway.
type Limits struct {
	// MaxInflight is the most commands at a time, with repeats that wait for their key.
	MaxInflight int `key:"max_inflight" default:"65536" max:"16777216"`
	// MaxWaiters is the most clients that wait for a reply.
	MaxWaiters int `key:"max_waiters" default:"65536" max:"16777216"`
	// MaxConnections is the most client connections.
	MaxConnections int `key:"max_connections" default:"262144" max:"16777216"`
	// BufferBytes is the most memory for all request bodies. The default is a quarter of the memory limit, up to 128MiB. It is raised to
	// twice a signal route's max_request_bytes.
	BufferBytes Size `key:"buffer_bytes" max:"1024TiB" nonzero:"true"`
	// CacheBytes is the most memory for the caches of all routes. It is lowered to a quarter of the memory limit.
	CacheBytes Size `key:"cache_bytes" default:"256MiB" max:"1024TiB"`
}

// Health holds the thresholds of the gateway's own health.
type Health struct {
	// SampleInterval is the time between samples of saturation, lag and progress.
	SampleInterval time.Duration `key:"sample_interval" default:"10s"`
	// DownAfter is how long an endpoint with no probe fails, with no success, before it is DOWN.
	DownAfter *time.Duration `key:"down_after" default:"15s"`
	// Window is how long an endpoint stays DEGRADED after a failure.
	Window time.Duration `key:"window" default:"1m"`
	// HandoverGrace is how long a replaced config or endpoint may drain before gw is DEGRADED.
	HandoverGrace time.Duration `key:"handover_grace" default:"1m"`
	// DiscoveryRequired makes a required pool DOWN, not DEGRADED, until it is resolved and probed.
	DiscoveryRequired *bool `key:"discovery_required" default:"true"`
	// Saturation is the share of limits.max_inflight from which gw is DEGRADED.
	Saturation float64 `key:"saturation" default:"0.9" max:"1"`
	// LagDegradedAt is the number of pending signals from which a route is DEGRADED.
	LagDegradedAt int `key:"lag_degraded_at" default:"10000"`
	// ParkedDegradedAt is the number of signals awaiting a retry or dead-lettered from which a route is DEGRADED.
	ParkedDegradedAt int `key:"parked_degraded_at" default:"100"`
	// StallTimeout is how long gw itself may make no progress before /livez fails.
	StallTimeout time.Duration `key:"stall_timeout" default:"3m"`
}
