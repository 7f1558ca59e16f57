// Package statefun knows the two formats of Flink Stateful Functions that
// routing needs: module.yaml, and the target address inside a ToFunction
// message. It says where a call goes and leaves sending to ordinary pools.
package statefun

import (
	"crypto/tls"
	"errors"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
)

// Why a call has no endpoint.
var (
	ErrMalformed  = errors.New("the body is not a ToFunction message with a target address")
	ErrUndeclared = errors.New("the module declares no endpoint for this function")
	ErrName       = errors.New("the function's name cannot stand in its endpoint's URL")
)

// Module is the HTTP endpoints of a module file. It is immutable.
type Module struct {
	// Endpoints are in the order of the file.
	Endpoints []*Endpoint
	// Files are the certificates, keys and passwords that were read.
	Files []string
	// byNamespace holds them by namespace, then by name or wildcard.
	byNamespace map[string]map[string]*Endpoint
}

const wildcard = "*"

// Endpoint is where one function, or a namespace of them, is served.
type Endpoint struct {
	// Functions is ns/name or ns/*, and is unique in its module.
	Functions string
	// Index is its place in Module.Endpoints.
	Index int
	// Pool has the transport and retries that the module asks for. Its other
	// keys are unset, and so are its endpoints if PerFunction.
	Pool config.Pool
	// TLS is nil unless the URL is https and the module gives certificates.
	TLS *tls.Config
	// PerFunction says that each function has a host, and so a pool, of its own.
	PerFunction bool

	scheme       string
	host, target template
	// maxLabel is the longest name that host has room for.
	maxLabel int
	// endsHost says that the name is in the last label of host.
	endsHost bool
}

// Route finds the endpoint of a ToFunction message, without allocating.
// function is the name within its namespace, borrowed from body.
func (m *Module) Route(body []byte) (e *Endpoint, function []byte, err error) {
	to, ok := readAddress(body)
	if !ok {
		return nil, nil, ErrMalformed
	}
	names := m.byNamespace[string(to.namespace)]
	if e = names[string(to.name)]; e == nil {
		e = names[wildcard]
	}
	switch {
	case e == nil:
		return nil, nil, ErrUndeclared
	case !e.admits(to.name):
		return nil, nil, ErrName
	}
	return e, to.name, nil
}

// AppendTarget appends the path and query for a function that Route returned.
func (e *Endpoint) AppendTarget(dst, function []byte) []byte {
	return e.target.append(dst, function, appendEscaped)
}

// AppendHost appends the Host header for a function that Route returned. Names
// that differ only in letter case have the same host.
func (e *Endpoint) AppendHost(dst, function []byte) []byte {
	return e.host.append(dst, function, netaddr.AppendLower)
}

// Address is the one member of the pool of a function that Route returned.
func (e *Endpoint) Address(function []byte) config.Endpoint {
	if len(e.Pool.Endpoints) > 0 {
		return e.Pool.Endpoints[0]
	}
	return config.Endpoint{Address: e.scheme + "://" + string(e.AppendHost(nil, function)), Weight: 1}
}
