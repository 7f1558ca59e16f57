package config

import (
	"net/netip"
	"time"
)

// Listener is an address that clients connect to.
type Listener struct {
	// Address is the host and port to listen on.
	Address string `key:"address"`
	// TrustedProxies are the networks whose X-Forwarded-* and PROXY header are believed.
	TrustedProxies []netip.Prefix `key:"trusted_proxies"`
	// ProxyProtocol expects a PROXY header, v1 or v2, on every connection.
	ProxyProtocol bool `key:"proxy_protocol"`
	// MaxHeaderBytes is the largest request head, or block of trailers.
	MaxHeaderBytes Size `key:"max_header_bytes" default:"32KiB" max:"1MiB"`
	// MaxStreams is the most requests on one HTTP/2 or HTTP/3 connection, with cancelled ones that still run.
	MaxStreams int `key:"max_streams" default:"250" max:"65536"`
	// HeaderTimeout bounds a client's handshake, PROXY header, first byte, head or trailers.
	HeaderTimeout time.Duration `key:"header_timeout" default:"10s"`
	// BodyTimeout is the longest silence inside a body, or of a side that stops reading, plus up to 25%.
	BodyTimeout time.Duration `key:"body_timeout" default:"1m"`
	// StreamIdleTimeout is the longest silence on an upgrade, an event stream, a gRPC stream or a passthrough connection, or with tcp on any. With tcp, the default is 365 days.
	StreamIdleTimeout time.Duration `key:"stream_idle_timeout" default:"1h"`
	// IdleTimeout is the longest wait between requests.
	IdleTimeout time.Duration `key:"idle_timeout" default:"620s"`
	// TLS makes the listener serve HTTPS.
	TLS *ListenerTLS `key:"tls"`
	// TCP makes the listener pass each connection's bytes to a pool, in place of serving routes. With TLS, gw ends TLS first.
	TCP *TCP `key:"tcp"`
}

// ListenerTLS makes a listener serve HTTPS.
type ListenerTLS struct {
	// Cert is the PEM file of the default certificate chain.
	Cert string `key:"cert" file:"true"`
	// Key is the PEM file of its private key.
	Key string `key:"key" file:"true"`
	// Certificates are further certificates, chosen by the name the client asks for.
	Certificates []Certificate `key:"certificates"`
	// ACME gets and renews certificates for the listener's hosts. It accepts the authority's terms of service.
	ACME bool `key:"acme"`
	// HTTP3 also serves HTTP/3, on the same port over UDP, and offers it in Alt-Svc.
	HTTP3 bool `key:"http3"`
	// MinVersion is the oldest version of TLS allowed.
	MinVersion string `key:"min_version" default:"1.2" enum:"1.2,1.3"`
	// ClientCA is a PEM file of the authorities that sign client certificates.
	ClientCA string `key:"client_ca" file:"true"`
	// ClientAuth says whether a client must show a certificate. It needs client_ca, and is then required by default.
	ClientAuth string `key:"client_auth" enum:"required,optional,requested"`
	// Clients give some hosts their own client_ca and client_auth.
	Clients []Clients `key:"clients"`
}

// Clients says which certificates the clients of some hosts must show.
type Clients struct {
	// Hosts are exact names, or such as *.example.com. The closest one counts.
	Hosts []string `key:"hosts"`
	// ClientCA is a PEM file of the authorities. It is required, unless client_auth is none.
	ClientCA string `key:"client_ca" file:"true"`
	// ClientAuth says whether a client must show a certificate.
	ClientAuth string `key:"client_auth" default:"required" enum:"required,optional,requested,none"`
}

// Certificate is a certificate chain with its key.
type Certificate struct {
	// Cert is the PEM file of the chain.
	Cert string `key:"cert" file:"true"`
	// Key is the PEM file of its private key.
	Key string `key:"key" file:"true"`
}
