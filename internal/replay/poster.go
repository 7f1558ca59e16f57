package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/upstream/retry"
)

// poster posts the bodies of a replay to one URL.
type poster struct {
	url      string
	opts     *Options
	client   *http.Client
	claim    Claim
	endClaim func()
}

var errWantsLetters = errors.New("the route asks for letters with their envelopes")

// refusal is a response other than 2xx.
type refusal struct {
	status     int
	detail     []byte
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("answered %d %q", r.status, r.detail) }

// ofContent reports whether other signals might be taken.
func (r *refusal) ofContent() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge ||
		r.status == http.StatusUnprocessableEntity
}

func (r *refusal) temporary() bool {
	return r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable
}

func newPoster(rawURL string, opts *Options) (*poster, error) {
	if _, ok := netaddr.ParseHTTPURL(rawURL); !ok {
		return nil, errors.New("the URL must look like http://host:port/path")
	}
	claim, endClaim, err := newClaim()
	if err != nil {
		return nil, err
	}
	return &poster{url: rawURL, opts: opts, claim: claim, endClaim: endClaim, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment},
		// Following a 302 would turn the POST into a GET, whose 200 would pass for delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (p *poster) close() {
	p.client.CloseIdleConnections()
	p.endClaim()
}

// post sends one body, again for as long as the response asks for a later try. It returns the 2xx that it got.
func (p *poster) post(ctx context.Context, origin string, body []byte) (int, error) {
	deadline := time.Now().Add(p.opts.Patience)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	backoff := retry.Backoff{Base: 50 * time.Millisecond, Max: 5 * time.Second}
	for n := 0; ; n++ {
		status, err := p.attempt(ctx, origin, body)
		var response *refusal
		if !errors.As(err, &response) || !response.temporary() {
			return status, err
		}
		wait := max(backoff.Wait(n), response.retryAfter)
		if wait >= time.Until(deadline) {
			return 0, err
		}
		if wait >= time.Second {
			fmt.Fprintf(p.opts.Progress, "answered %d; waiting %v\n", response.status, wait.Round(time.Second))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (p *poster) attempt(ctx context.Context, origin string, body []byte) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	for name, values := range p.opts.Headers {
		for _, value := range values {
			req.Header.Add(name, value)
		}
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(ClaimHeader, p.claim.String())
	if origin != "" {
		req.Header.Set("Gw-Origin", origin)
	}
	resp, err := p.client.Do(req)
	if failure := new(url.Error); errors.As(err, &failure) {
		return 0, failure.Err // without the URL, whose query may hold a secret
	} else if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	detail, _ := io.ReadAll(io.LimitReader(resp.Body, 512)) // the status stands without it
	if resp.StatusCode/100 == 2 {
		return resp.StatusCode, nil
	}
	if resp.StatusCode == http.StatusConflict && resp.Header.Get(ClaimHeader) == LettersForm {
		return 0, errWantsLetters
	}
	return 0, &refusal{resp.StatusCode, bytes.TrimSpace(detail), retry.ParseAfter(resp.Header.Get("Retry-After"), time.Now())}
}
