// Command gw-ingress serves the Ingresses and Gateway API routes of a Kubernetes cluster.
package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/gw/gw/config"
	"github.com/gw/gw/kubernetes/internal/controller"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// version is set by a release build.
var version = "(devel)"

func main() {
	f, err := parseFlags(os.Args[1:], os.Stdout)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return
	case err != nil:
		fmt.Fprintf(os.Stderr, "gw-ingress: %v; see gw-ingress --help\n", err)
		os.Exit(exitUnchecked)
	case f.Version:
		fmt.Println("gw-ingress", version)
		return
	case f.Command == "check":
		os.Exit(runCheck(f, os.Stdin, os.Stdout, os.Stderr))
	}
	log := zerolog.New(os.Stderr).With().Timestamp().Logger()
	if err := run(f, log); err != nil {
		log.Error().Err(err).Msg("gw-ingress stopped")
		os.Exit(1)
	}
}

func run(f *flags, log zerolog.Logger) error {
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	_, _ = memlimit.Set() // outside a container there is no limit to follow

	klog.SetLogger(clientLog(log))

	source := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: f.Kubeconfig}, &clientcmd.ConfigOverrides{})
	api, err := source.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("this is no pod with a service account; name a cluster with --kubeconfig")
	} else if err != nil {
		return err
	}
	api.UserAgent, api.QPS = "gw-ingress/"+version, -1 // writes go one at a time, and the API server has its own limits
	c := &controller.Controller{API: api, Namespaces: f.Namespaces, LeavesIngressStatus: !f.UpdateStatus, Version: version, Log: log}
	if c.Namespace, _, err = source.Namespace(); err != nil {
		return err
	}
	if c.Settings, err = f.settings(log); err != nil {
		return err
	}
	return c.Run(ctx)
}

// clientLog takes client-go's lines. Its errors, such as a watch that RBAC refuses, become warnings.
func clientLog(log zerolog.Logger) klog.Logger {
	return funcr.NewJSON(func(line string) {
		var fields struct{ Level *int } // funcr gives an error none
		level := zerolog.WarnLevel
		if json.Unmarshal([]byte(line), &fields) == nil && fields.Level != nil {
			level = zerolog.InfoLevel
		}
		log.WithLevel(level).RawJSON("detail", []byte(line)).Msg("kubernetes client")
	}, funcr.Options{})
}

func (f *flags) settings(log zerolog.Logger) (translate.Settings, error) {
	s := translate.Settings{
		Base: config.Config{
			Admin: config.Admin{Address: f.Admin}, Log: config.Log{Access: f.AccessLog},
			Shutdown: config.Shutdown{Delay: f.ShutdownDelay, Timeout: f.ShutdownTimeout},
		},
		HTTP:    config.Listener{Address: f.HTTP, TrustedProxies: f.TrustedProxies, ProxyProtocol: f.ProxyProtocol},
		HTTPS:   config.Listener{Address: f.HTTPS, TrustedProxies: f.TrustedProxies, ProxyProtocol: f.ProxyProtocol},
		Gateway: translate.Name(f.Gateway), DefaultSecret: translate.Name(f.DefaultCertificate),
		PublishService: translate.Name(f.PublishService), PublishAddresses: f.PublishAddress,
		IngressClasses: f.IngressClass, SharedHosts: f.SharedHosts, PrivateAuthHosts: f.PrivateAuthHosts,
	}
	for _, name := range []translate.Name{s.Gateway, s.PublishService, s.DefaultSecret} {
		if f.Namespaces != nil && name.Name != "" && !slices.Contains(f.Namespaces, name.Namespace) {
			return s, fmt.Errorf("--namespaces must list %s, since another flag names %s", name.Namespace, name)
		}
	}
	if f.StateDir != "" {
		if err := checkVolume(f.StateDir); err != nil {
			log.Warn().Err(err).Msg("--state-dir is not used, so stored signal routes stay closed")
		} else {
			s.Base.StateDir = f.StateDir
		}
	}
	chain, key, err := certutil.GenerateSelfSignedCertKey("gw-ingress.invalid", nil, nil)
	if err != nil {
		return s, err
	}
	if s.SelfSigned, err = tls.X509KeyPair(chain, key); err != nil {
		return s, err
	}
	if f.Config != "" {
		if err := s.LoadDefaults(f.Config); err != nil {
			return s, err
		}
	}
	_, err = translate.Translate(&translate.Objects{}, &s, translate.Validate) // a bad flag must not wait for the cluster
	return s, err
}
