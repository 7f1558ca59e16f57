package acme

import (
	"context"
	"crypto/x509"
	"time"

	protocol "github.com/mholt/acmez/v3/acme"
)

// usualAdviceAge is how long an authority's advice, or the lack of any, holds (RFC 9773, section 4.3).
const usualAdviceAge = 6 * time.Hour

// renewal is when one certificate is to be replaced.
type renewal struct {
	leaf   *x509.Certificate
	advice protocol.RenewalInfo // the authority's; it has no window if there is none
	askAt  time.Time
}

// time is the authority's choice, or else leaves a third of the lifetime for attempts that fail.
func (r *renewal) time() time.Time {
	lifetime := r.leaf.NotAfter.Sub(r.leaf.NotBefore)
	latest := r.leaf.NotAfter.Add(-lifetime / 6)
	switch {
	case !r.advice.HasWindow():
		return r.leaf.NotAfter.Add(-lifetime / 3)
	case r.advice.SelectedTime.After(latest):
		return latest
	}
	return r.advice.SelectedTime
}

func (r *renewal) due() bool { return r.leaf == nil || !time.Now().Before(r.time()) }

// ask renews the advice if it is old. That is how gw hears of a certificate that is to be revoked.
func (r *renewal) ask(ctx context.Context, from authority) {
	now := time.Now()
	if r.leaf == nil || now.Before(r.askAt) || now.After(r.leaf.NotAfter) {
		return
	}
	r.askAt = now.Add(usualAdviceAge)
	advice, err := from.renewalInfo(ctx, r.leaf)
	if err != nil { // many authorities give none
		return
	}
	if advice.RetryAfter != nil {
		r.askAt = now.Add(min(max(advice.RetryAfter.Sub(now), time.Minute), longestPause))
	}
	if !advice.SameWindow(r.advice) { // each new draw would favour the window's start
		r.advice = advice
	}
}
