package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"k8s.io/klog/v2"

	"github.com/gw/gw/internal/gwtest"
)

func TestErrorsOfTheClientAreWarnings(t *testing.T) {
	var written strings.Builder
	klog.SetLogger(clientLog(zerolog.New(&written)))
	defer klog.ClearLogger()
	klog.Background().Error(errors.New("secrets is forbidden"), "Failed to watch")
	klog.Background().Info("Waited")
	first, second, _ := strings.Cut(written.String(), "\n")
	gwtest.Contains(t, first, `{"level":"warn"`, "secrets is forbidden")
	gwtest.Contains(t, second, `{"level":"info"`, "Waited")
}
