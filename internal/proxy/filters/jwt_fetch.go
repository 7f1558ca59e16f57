package filters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
)

const (
	minFetchInterval = 5 * time.Second
	// maxKeyAge is how long a key that the issuer has withdrawn may still serve.
	maxKeyAge    = 5 * time.Minute
	fetchTimeout = 5 * time.Second
	maxRedirects = 5
)

// keyFetcher keeps the keys of one URL up to date, from one config to the next.
type keyFetcher struct {
	url    string
	name   string // the URL without its query, which may hold a secret
	client *http.Client
	log    zerolog.Logger
	keys   atomic.Pointer[keyList] // nil until a fetch succeeds

	wake chan struct{}
	stop context.CancelFunc
	loop sync.WaitGroup

	mu sync.Mutex
	// pending is closed when the fetch that runs, or is asked for, ends. It is nil between fetches.
	pending        chan struct{}
	tried, fetched time.Time
	err            error // of the last fetch
}

func useKeyFetcher(env *Env, address string, to **keyFetcher) {
	log := env.Log
	lifecycle.Declare(env.Parts, lifecycle.Part[*keyFetcher]{
		Name: address,
		Open: func() (*keyFetcher, error) {
			return startKeyFetcher(address, &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}, log)
		},
		Use:    func(k *keyFetcher) { *to = k },
		Report: func(k *keyFetcher, s *status.Snapshot) { s.KeySets = append(s.KeySets, k.status()) },
		Close:  (*keyFetcher).close,
	})
}

func startKeyFetcher(address string, transport http.RoundTripper, log zerolog.Logger) (*keyFetcher, error) {
	shown, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	shown.RawQuery = ""
	ctx, stop := context.WithCancel(context.Background())
	k := &keyFetcher{
		url: address, name: shown.String(), log: log, stop: stop,
		client:  &http.Client{Transport: transport, Timeout: fetchTimeout, CheckRedirect: checkKeyRedirect},
		wake:    make(chan struct{}, 1),
		pending: make(chan struct{}),
	}
	k.loop.Go(func() { k.run(ctx) })
	return k, nil
}

func checkKeyRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return errors.New("too many redirects")
	}
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("a redirect leads from https to http")
	}
	return nil
}

func (k *keyFetcher) close() {
	k.stop()
	k.loop.Wait()
}

// run fetches until close.
func (k *keyFetcher) run(ctx context.Context) {
	for {
		k.begin()
		list, err := k.fetch(ctx)
		if ctx.Err() != nil {
			break
		}
		select {
		case <-time.After(k.end(list, err)):
		case <-k.wake:
		case <-ctx.Done():
		}
	}
	close(k.pending) // and it stays so, for a request that outlasts a drain
}

func (k *keyFetcher) begin() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pending == nil {
		k.pending = make(chan struct{})
	}
	select {
	case <-k.wake: // this fetch serves that request too
	default:
	}
}

// end records a fetch, and returns the time until the next.
func (k *keyFetcher) end(list *keyList, err error) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tried = time.Now()
	if err == nil {
		// An issuer that responds with no keys has withdrawn them all.
		if former := k.keys.Swap(list); len(list.unusable) > 0 && (former == nil || !slices.Equal(former.unusable, list.unusable)) {
			k.log.Warn().Str("url", k.name).Strs("keys", list.unusable).Msg("the issuer has keys that gw cannot use")
		}
		k.fetched = k.tried
		if len(list.keys) == 0 {
			err = list.noUsableKey()
		}
	}
	if err != nil && k.err == nil {
		k.log.Warn().Str("url", k.name).Err(err).Msg("keys not fetched")
	} else if err == nil && k.err != nil {
		k.log.Info().Str("url", k.name).Msg("keys fetched again")
	}
	k.err = err
	close(k.pending)
	k.pending = nil
	if err != nil {
		return minFetchInterval
	}
	return maxKeyAge
}

// refresh fetches the keys now and waits for that, unless the last fetch is too recent.
func (k *keyFetcher) refresh() {
	k.mu.Lock()
	if k.pending == nil && time.Since(k.tried) >= minFetchInterval {
		k.pending = make(chan struct{})
		k.wake <- struct{}{}
	}
	pending := k.pending
	k.mu.Unlock()
	if pending != nil {
		<-pending
	}
}

// issuerIsAway reports whether the last fetch got no key set.
func (k *keyFetcher) issuerIsAway() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.err != nil && !errors.Is(k.err, errNoUsableKey)
}

func (k *keyFetcher) fetch(ctx context.Context) (*keyList, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/jwk-set+json, application/json")
	resp, err := k.client.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // a *url.Error, which quotes the query
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the issuer responded with %d", resp.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxKeySetMiB<<20+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxKeySetMiB<<20 {
		return nil, fmt.Errorf("the key set is larger than %dMiB", maxKeySetMiB)
	}
	return parseKeys(text, false)
}

func (k *keyFetcher) status() status.KeySet {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := status.KeySet{URL: k.name, Fetched: k.fetched}
	if list := k.keys.Load(); list != nil {
		s.Keys = len(list.keys)
	}
	if k.err != nil {
		s.Error = k.err.Error()
	}
	return s
}
