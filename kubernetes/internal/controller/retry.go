package controller

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// reconnectInterval, and up to as much again, is the time between attempts while the API server is away.
const reconnectInterval = time.Second

// retrying hides an outage from an informer, whose own pauses grow to a minute and cannot be set.
func (c *Controller) retrying(source *toolscache.ListWatch) *toolscache.ListWatch {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return retryWhileAway(ctx, c.Log, func() (runtime.Object, error) { return source.ListWithContext(ctx, options) })
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return retryWhileAway(ctx, c.Log, func() (watch.Interface, error) { return source.WatchWithContext(ctx, options) })
		},
	}
}

func retryWhileAway[T any](ctx context.Context, log zerolog.Logger, request func() (T, error)) (T, error) {
	for isFirst := true; ; isFirst = false {
		result, err := request()
		if !isAway(err) || !sleep(ctx, wait.Jitter(reconnectInterval, 1)) {
			return result, err
		}
		if isFirst {
			log.Warn().Err(err).Msg("waiting for the API server")
		}
	}
}

// isAway reports whether there was no response, or that of a balancer with no server behind it.
func isAway(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code == http.StatusBadGateway || status.Status().Code == http.StatusServiceUnavailable
	}
	return err != nil
}
