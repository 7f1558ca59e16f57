// Command gw-ingress serves the Ingresses and Gateway API routes of a Kubernetes cluster.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/alecthomas/kong"
	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/gw/gw/config"
	"github.com/gw/gw/kubernetes/internal/controller"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// version is set by a release build.
var version = "(devel)"

// gcPercent is low because garbage comes from changes of the config, and not from requests.
const gcPercent = 40

type flags struct {
	Serve struct{}   `cmd:"" default:"1" help:"Serve the cluster. This is the default."`
	Check checkFlags `cmd:"" help:"Say what would be served, different or closed under these flags, and change nothing. Exits 1 if anything is closed."`

	Kubeconfig string `placeholder:"FILE" type:"existingfile" help:"The cluster. The default is the one that the pod runs in, or for check the one that kubectl uses."`
	HTTP       string `name:"http" default:":8080" help:"Address for HTTP, and for port 80 of a Gateway."`
	HTTPS      string `name:"https" default:":8443" help:"Address for HTTPS, and for port 443 of a Gateway."`
	Admin      string `default:":9901" help:"Address for metrics, health and the status page."`

	Config string `placeholder:"FILE" type:"existingfile" help:"gw's own keys, as defaults for all. It is read at the start."`

	IngressClass     []string `placeholder:"NAME" help:"An IngressClass to serve, whatever its controller. The default is the oldest that names gw's."`
	Namespaces       []string `placeholder:"A,B" help:"Watch only these namespaces."`
	SharedHosts      bool     `help:"Let every namespace add paths to every host."`
	PrivateAuthHosts []string `placeholder:"NAME" help:"Names in an auth-url that may have a private address."`

	Gateway            objectName `placeholder:"NAMESPACE/NAME" help:"Serve this Gateway only, and no Ingress."`
	PublishService     objectName `placeholder:"NAMESPACE/NAME" xor:"publish" help:"The Service whose address goes into each status."`
	PublishAddress     []string   `placeholder:"ADDRESS" xor:"publish" help:"An IP address or a name to put into each status."`
	UpdateStatus       bool       `default:"true" negatable:"" help:"Write the address into each Ingress's status. Turn it off beside another controller of the class."`
	DefaultCertificate objectName `placeholder:"NAMESPACE/NAME" help:"The Secret for hosts that have no certificate. The default is self-signed."`
	StateDir           string     `placeholder:"DIR" type:"path" help:"A directory on a volume that outlives the pod. Stored signal routes need it."`

	TrustedProxies []netip.Prefix `placeholder:"CIDR" help:"Networks whose X-Forwarded-For and PROXY header are believed."`
	ProxyProtocol  bool           `help:"Expect a PROXY header on every connection."`
	AccessLog      bool           `help:"Write one line for each request."`

	ShutdownDelay   time.Duration    `help:"How long to serve on after SIGTERM, while /readyz already fails."`
	ShutdownTimeout time.Duration    `default:"20s" help:"How long requests and signals then get to finish."`
	Version         kong.VersionFlag `help:"Print the version."`
}

// objectName is a flag that names an object.
type objectName translate.Name

func (n *objectName) UnmarshalText(text []byte) error {
	n.Namespace, n.Name, _ = strings.Cut(string(text), "/")
	if n.Namespace == "" || n.Name == "" {
		return fmt.Errorf("%q is not NAMESPACE/NAME", text)
	}
	return nil
}

func main() {
	var f flags
	command := kong.Parse(&f, kong.Name("gw-ingress"), kong.Vars{"version": "gw-ingress " + version},
		kong.Description("Serves the Ingresses and Gateway API routes of a Kubernetes cluster."))
	if command.Command() == "check" {
		os.Exit(runCheck(&f, os.Stdin, os.Stdout, os.Stderr))
	}
	log := zerolog.New(os.Stderr).With().Timestamp().Logger()
	if err := run(&f, log); err != nil {
		log.Error().Err(err).Msg("gw-ingress stopped")
		os.Exit(1)
	}
}

func run(f *flags, log zerolog.Logger) error {
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	_, _ = memlimit.Set() // outside a container there is no limit to follow
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	clientLog := funcr.NewJSON(func(line string) { log.Info().RawJSON("detail", []byte(line)).Msg("kubernetes client") }, funcr.Options{})
	klog.SetLogger(clientLog)
	ctrllog.SetLogger(clientLog)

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
