package store

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"github.com/valkey-io/valkey-go"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/proto/textfile"
)

const (
	maxCAFileMiB = 16
	maxRedirects = 8        // of one step, in a cluster
	bufferBytes  = 32 << 10 // of a connection, each way
)

// Ref is the store of one config. Store is set before that config serves.
type Ref struct{ *Store }

// Declare adds a config's store to its parts. A reload that changes the URL, the
// password or the authorities opens another, and the old one stays until its commands have ended.
// log is read when the store opens.
func Declare(parts *lifecycle.Set, whole *config.Config, log *zerolog.Logger, memory *budget.Budget) (*Ref, error) {
	ref, cfg := new(Ref), *whole.Store
	holdsKeys := slices.ContainsFunc(whole.Routes, func(r config.Route) bool { return r.Idempotency != nil })
	options, err := clientOptions(cfg)
	if err != nil {
		return ref, err
	}
	var authorities string
	if cfg.CA != "" {
		if authorities, err = trust(&options, cfg.CA); err != nil {
			return ref, config.Errors{{Key: "ca", Cause: err.Error()}}
		}
	}
	lifecycle.Declare(parts, lifecycle.Part[*Store]{
		Name: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", cfg.URL, cfg.Password, cfg.SentinelPassword, authorities))),
		Open: func() (*Store, error) { return open(options, *log, memory, holdsKeys), nil },
		Use: func(s *Store) {
			s.left.Store(false)
			s.holdsKeys.Store(holdsKeys)
			ref.Store = s
		},
		Report: (*Store).report,
		Leave:  func(s *Store) { s.left.Store(true) },
		Idle:   (*Store).idle,
		Close:  (*Store).close,
	})
	return ref, nil
}

// clientOptions leaves it to the library to find out whether the server is part of a cluster.
func clientOptions(cfg config.Store) (valkey.ClientOption, error) {
	options, err := valkey.ParseURL(cfg.URL)
	if err != nil {
		return options, errors.New("the url cannot be read") // err would quote the password
	}
	options.Password = cmp.Or(cfg.Password, options.Password)
	options.Dialer.Timeout, options.ConnWriteTimeout = Timeout, 2*Timeout
	options.ReadBufferEachConn, options.WriteBufferEachConn = bufferBytes, bufferBytes
	options.DisableCache, options.AlwaysRESP2, options.BlockingPoolSize = true, true, maxTransfers+1
	options.ClusterOption.MaxMovedRedirections = maxRedirects
	options.Sentinel.Password, options.Sentinel.Dialer, options.Sentinel.TLSConfig = cfg.SentinelPassword, options.Dialer, options.TLSConfig
	options.ClientSetInfo = valkey.DisableClientSetInfo
	// All requests share one connection to each server, and a step is never sent twice.
	options.AlwaysPipelining, options.PipelineMultiplex, options.DisableRetry = true, -1, true
	return options, nil
}

// trust has options trust the authorities in a file, and returns its text.
func trust(options *valkey.ClientOption, path string) (string, error) {
	text, err := textfile.Read(path, maxCAFileMiB)
	if err != nil {
		return "", err
	}
	file, err := pemfile.Parse(path, text)
	if err != nil {
		return "", err
	}
	options.TLSConfig.RootCAs, err = file.Authorities()
	return text, err
}
