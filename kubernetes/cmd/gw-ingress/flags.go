package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const usage = `Usage: gw-ingress [serve | check] [flags]

Serves the Ingresses and Gateway API routes of a Kubernetes cluster.

Commands:
  serve   Serve the cluster. This is the default.
  check   Say what would be served, different or closed under these flags, and
          change nothing. Exits 1 if anything is closed.

Flags:
`

// flags are parsed by pflag, and not by kong as those of gw are. kong finds methods by
// reflection, so the linker would keep every method of every library: about 20 MB of memory.
type flags struct {
	Command string
	Check   struct {
		File      []string
		Namespace string
	}

	Kubeconfig, Config, StateDir string
	HTTP, HTTPS, Admin           string

	IngressClass, Namespaces, PrivateAuthHosts, PublishAddress []string
	Gateway, PublishService, DefaultCertificate                objectName
	TrustedProxies                                             []netip.Prefix

	SharedHosts, UpdateStatus, ProxyProtocol, AccessLog, Version bool
	ShutdownDelay, ShutdownTimeout                               time.Duration
}

// declare names each value for the help by a word in backquotes.
func (f *flags) declare(set *pflag.FlagSet) {
	set.StringVar(&f.Kubeconfig, "kubeconfig", "", "The cluster's `FILE`. The default is the cluster that the pod runs in, or for check the one that kubectl uses.")
	set.StringVar(&f.HTTP, "http", ":8080", "The `ADDRESS` for HTTP, and for port 80 of a Gateway.")
	set.StringVar(&f.HTTPS, "https", ":8443", "The `ADDRESS` for HTTPS, and for port 443 of a Gateway.")
	set.StringVar(&f.Admin, "admin", ":9901", "The `ADDRESS` for metrics, health and the status page.")
	set.StringVar(&f.Config, "config", "", "A `FILE` of gw's own keys, as defaults for all. It is read at the start.")

	listFlag(set, &f.IngressClass, "ingress-class", nil, "The `NAMES` of the IngressClasses to serve, whatever their controller. The default is the oldest that names gw's.")
	listFlag(set, &f.Namespaces, "namespaces", checkNamespace, "Watch only the namespaces of these `NAMES`.")
	set.BoolVar(&f.SharedHosts, "shared-hosts", false, "Let every namespace add paths to every host.")
	listFlag(set, &f.PrivateAuthHosts, "private-auth-hosts", nil, "The `NAMES` in an auth-url that may have a private address.")

	set.Func("gateway", "Serve only the Gateway of this `NAMESPACE/NAME`, and no Ingress.", f.Gateway.parse)
	set.Func("publish-service", "The `NAMESPACE/NAME` of the Service whose address goes into each status.", f.PublishService.parse)
	listFlag(set, &f.PublishAddress, "publish-address", checkAddress, "IP `ADDRESSES` or names to put into each status.")
	set.BoolVar(&f.UpdateStatus, "update-status", true, "Write the address into each Ingress's status. Turn it off beside another controller of the class.")
	set.BoolFunc("no-update-status", "The same as --update-status=false.", func(text string) error {
		isOff, err := strconv.ParseBool(text)
		f.UpdateStatus = !isOff
		return err
	})
	set.Func("default-certificate", "The `NAMESPACE/NAME` of the Secret for hosts that have no certificate. The default is self-signed.", f.DefaultCertificate.parse)
	set.Func("state-dir", "A `DIRECTORY` on a volume that outlives the pod. Stored signal routes need it.", f.setStateDir)

	set.Func("trusted-proxies", "The `NETWORKS` whose X-Forwarded-For and PROXY header are believed.", f.addTrustedProxies)
	set.BoolVar(&f.ProxyProtocol, "proxy-protocol", false, "Expect a PROXY header on every connection.")
	set.BoolVar(&f.AccessLog, "access-log", false, "Write one line for each request.")
	set.DurationVar(&f.ShutdownDelay, "shutdown-delay", 0, "The `TIME` to serve on after SIGTERM, while /readyz already fails.")
	set.DurationVar(&f.ShutdownTimeout, "shutdown-timeout", 20*time.Second, "The `TIME` that requests and signals then get to finish.")
	set.BoolVar(&f.Version, "version", false, "Print the version.")

	set.StringArrayVarP(&f.Check.File, "file", "f", nil, "For check: a `FILE` of manifests in YAML or JSON, or - for standard input. The default is to read the cluster.")
	set.StringVarP(&f.Check.Namespace, "namespace", "n", "", "For check: the namespace's `NAME` for manifests that give none. For a cluster, that of gw-ingress, which has the record of the hosts' owners.")
}

// parseFlags returns pflag.ErrHelp if it has written the help.
func parseFlags(args []string, help io.Writer) (*flags, error) {
	f, set := &flags{Command: "serve"}, pflag.NewFlagSet("gw-ingress", pflag.ContinueOnError)
	f.declare(set)
	set.SortFlags, set.Usage = false, func() { fmt.Fprint(help, usage, set.FlagUsagesWrapped(100)) }
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if set.NArg() > 0 {
		f.Command = strings.Join(set.Args(), " ")
	}
	switch {
	case f.Command != "serve" && f.Command != "check":
		return nil, fmt.Errorf("%q is not a command", f.Command)
	case f.Command != "check" && (set.Changed("file") || set.Changed("namespace")):
		return nil, errors.New("--file and --namespace are only for check")
	case set.Changed("publish-service") && set.Changed("publish-address"):
		return nil, errors.New("--publish-service and --publish-address cannot be used together")
	}
	if _, err := os.Stat(f.Kubeconfig); err != nil && f.Kubeconfig != "" {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return f, nil
}

// listFlag declares one that has items between commas, and may be repeated. check may be nil.
func listFlag(set *pflag.FlagSet, list *[]string, name string, check func(item string) error, help string) {
	set.Func(name, help, func(text string) error {
		before := len(*list)
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if check != nil {
				if err := check(item); err != nil {
					return err
				}
			}
			*list = append(*list, item)
		}
		if len(*list) == before {
			return errors.New("the list is empty")
		}
		return nil
	})
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q is not the name of a namespace", name)
	}
	return nil
}

// checkAddress takes what the API server does in a status.
func checkAddress(address string) error {
	isName := len(validation.IsDNS1123Subdomain(address)) == 0 && strings.Trim(address, "0123456789.") != ""
	if !isName && net.ParseIP(address) == nil {
		return fmt.Errorf("%q is neither an IP address nor a host name in lower case", address)
	}
	return nil
}

func (f *flags) setStateDir(path string) (err error) {
	if f.StateDir = path; path != "" {
		f.StateDir, err = filepath.Abs(path)
	}
	return err
}

func (f *flags) addTrustedProxies(list string) error {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("%q is not a network such as 10.0.0.0/8", text)
		}
		f.TrustedProxies = append(f.TrustedProxies, network)
	}
	return nil
}

// objectName is a flag that names an object.
type objectName translate.Name

func (n *objectName) parse(text string) error {
	n.Namespace, n.Name, _ = strings.Cut(text, "/")
	if n.Namespace == "" || n.Name == "" {
		return fmt.Errorf("%q is not NAMESPACE/NAME", text)
	}
	return nil
}
