package controller

import (
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gw/gw/internal/gwtest"
)

func TestRequestIsRepeatedSoonAfterAnOutage(t *testing.T) {
	for _, away := range []error{syscall.ECONNREFUSED, apierrors.NewServiceUnavailable("")} {
		synctest.Test(t, func(t *testing.T) {
			end, expired := time.Now().Add(5*time.Minute), apierrors.NewResourceExpired("")
			late, err := retryWhileAway(t.Context(), zerolog.Nop(), func() (time.Duration, error) {
				if time.Now().Before(end) {
					return 0, away
				}
				return time.Since(end), expired
			})
			gwtest.Equal(t, "the informer gets the server's own error", errors.Is(err, expired), true)
			gwtest.Equal(t, "it is soon", late <= 2*reconnectInterval, true)
		})
	}
}
