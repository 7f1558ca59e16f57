package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/gw/gw/kubernetes/internal/check"
	"github.com/gw/gw/kubernetes/internal/controller"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// The exit statuses of check, besides 0.
const (
	exitClosed    = 1
	exitUnchecked = 2
)

const requestTimeout = time.Minute

// runCheck returns the exit status.
func runCheck(f *flags, stdin io.Reader, stdout, stderr io.Writer) int {
	checked, err := f.check(stdin)
	if err == nil {
		report, summary := check.Describe(checked)
		fmt.Fprint(stdout, report)
		switch {
		case summary.Closed > 0:
			return exitClosed
		case summary.Served+summary.Different > 0:
			return 0
		}
		err = errors.New("found no Ingress, Gateway or route to serve")
	}
	fmt.Fprintln(stderr, "gw-ingress check:", err)
	return exitUnchecked
}

func (f *flags) check(stdin io.Reader) (*translate.Checked, error) {
	inPod := *f
	inPod.StateDir = "" // the volume is the pod's, and cannot be examined from here
	settings, err := inPod.settings(zerolog.Nop())
	if err != nil {
		return nil, err
	}
	settings.Base.StateDir = f.StateDir
	read := f.readCluster
	if f.Check.File != nil {
		read = func(translate.Settings) (*translate.Objects, translate.Gaps, error) { return f.readFiles(stdin) }
	}
	objects, gaps, err := read(settings)
	if err != nil {
		return nil, err
	}
	return translate.Check(objects, settings, gaps)
}

func (f *flags) readFiles(stdin io.Reader) (*translate.Objects, translate.Gaps, error) {
	scheme, err := controller.NewScheme()
	manifests := &check.Manifests{Scheme: scheme, Namespace: cmp.Or(f.Check.Namespace, "default"), Only: f.Namespaces}
	for _, name := range f.Check.File {
		if err == nil {
			err = readFile(manifests, name, stdin)
		}
	}
	return &manifests.Objects, manifests.Gaps(), err
}

func readFile(into *check.Manifests, name string, from io.Reader) error {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		from = file
	}
	if err := into.Read(from); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readCluster finds the cluster as kubectl does.
func (f *flags) readCluster(settings translate.Settings) (*translate.Objects, translate.Gaps, error) {
	klog.SetLogger(logr.Discard())
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.Kubeconfig, nil
	source := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	api, err := source.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("name manifests with -f, or a cluster with --kubeconfig")
	}
	if err != nil {
		return nil, translate.Gaps{}, err
	}
	api.UserAgent, api.QPS, api.Timeout = "gw-ingress/"+version, -1, requestTimeout
	c := &controller.Controller{API: api, Namespace: cmp.Or(f.Check.Namespace, "gw-ingress"), Namespaces: f.Namespaces, Settings: settings}
	return c.Read(context.Background())
}
