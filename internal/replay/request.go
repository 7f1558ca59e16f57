package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/gw/gw/internal/upstream/retry"
)

var errWantsLetters = errors.New("the route asks for letters with their envelopes")

// refusal is a response other than 2xx.
type refusal struct {
	status     int
	detail     []byte
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("the response was %d %q", r.status, r.detail) }

// ofContent reports whether other signals might be taken.
func (r *refusal) ofContent() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge ||
		r.status == http.StatusUnprocessableEntity
}

func (r *refusal) temporary() bool {
	return r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable
}

func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment},
		// Following a 302 would turn the POST into a GET, whose 200 would pass for delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// post sends one body, again for as long as the response asks for a later try. It returns the 2xx that it got.
func (r *posting) post(ctx context.Context, origin string, body []byte) (int, error) {
	deadline := time.Now().Add(r.Patience)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	backoff := retry.Backoff{Base: 50 * time.Millisecond, Max: 5 * time.Second}
	for n := 0; ; n++ {
		status, err := r.attempt(ctx, origin, body)
		var response *refusal
		if !errors.As(err, &response) || !response.temporary() {
			return status, err
		}
		wait := max(backoff.Wait(n), response.retryAfter)
		if wait >= time.Until(deadline) {
			return 0, err
		}
		if wait >= time.Second {
			fmt.Fprintf(r.Progress, "the response was %d; waiting %v\n", response.status, wait.Round(time.Second))
		}
		if err := pause(ctx, wait); err != nil {
			return 0, err
		}
	}
}

func (r *posting) attempt(ctx context.Context, origin string, body []byte) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	for name, values := range r.Headers {
		for _, value := range values {
			req.Header.Add(name, value)
		}
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(ClaimHeader, r.claim.String())
	if origin != "" {
		req.Header.Set("Gw-Origin", origin)
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return 0, cmp.Or(errors.Unwrap(err), err) // without the URL, whose query may hold a secret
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
