// Package translate turns a cluster's objects into a gateway's config, and into
// the statuses and Events that say what became of each. It reads nothing but
// its arguments.
package translate

import (
	"crypto/tls"
	"crypto/x509"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
)

// ControllerName marks the IngressClasses and GatewayClasses that gw serves.
const ControllerName = "github.com/gw/gw"

// The listeners that always exist.
const (
	httpListener  = "http"
	httpsListener = "https"
)

// Settings are what the program's flags say.
type Settings struct {
	// Base has all of the config that no object decides. Its StateDir is empty unless that outlives the pod.
	Base config.Config
	// HTTP and HTTPS are those listeners, without certificates.
	HTTP, HTTPS config.Listener
	// Defaults is nil without --config.
	Defaults *Defaults
	// Gateway, if set, is the only thing served.
	Gateway Name
	// IngressClasses are those that are served. The default is the oldest of ControllerName.
	IngressClasses []string
	// SharedHosts lets every namespace add to every host.
	SharedHosts bool
	// PrivateAuthHosts are the names in an auth-url that need no public address.
	PrivateAuthHosts []string
	// PublishService, or else PublishAddresses, gives the addresses of a status.
	PublishService   Name
	PublishAddresses []string
	// DefaultSecret, or else SelfSigned, is for a name that has no certificate.
	DefaultSecret Name
	SelfSigned    tls.Certificate

	checker *checker // nil unless nothing will be served
}

// Result is a config, and what to tell the cluster once it is in force.
type Result struct {
	Config *config.Config
	// Certificates, Authorities and Passwords hold what Config names as files.
	Certificates map[string]*gateway.Certificate
	Authorities  map[string]*x509.CertPool
	Passwords    map[string][]byte
	// Backends lists the pools of each Service.
	Backends map[Name][]Backend
	// Services, Secrets and ConfigMaps are those that were looked for, found or not.
	Services, Secrets, ConfigMaps map[Name]bool
	Report                        Report
	// Origins has an entry for each route that comes from an object.
	Origins []Origin
	// HadFaults is set if parts are closed because gw refused them.
	HadFaults bool
}

// Report is what becomes of each object.
type Report struct {
	// Addresses is nil if none are to be published.
	Addresses []string
	// Ingresses is true for one that is served, and false for one that no longer is.
	Ingresses      map[Name]bool
	GatewayClasses map[Name][]metav1.Condition
	Gateways       map[Name]gatewayv1.GatewayStatus
	// The routes of each kind have an entry for each parent that is served here.
	HTTPRoutes, GRPCRoutes, TLSRoutes, TCPRoutes map[Name][]gatewayv1.RouteParentStatus
	TLSPolicies                                  map[Name][]gatewayv1.PolicyAncestorStatus
	// Elsewhere holds the Gateways that another deployment of gw serves.
	Elsewhere map[Name]bool
	Events    []Event
	Owners    Owners
}

// translator holds the state of one pass over the objects.
type translator struct {
	*Result
	objects     *Objects
	settings    *Settings
	rejections  rejections
	quotas      *quotas
	usesShards  bool
	grants      map[string][]*gatewayv1beta1.ReferenceGrant // by namespace
	tlsPolicies map[string][]*gatewayv1.BackendTLSPolicy    // by namespace

	mentions []mention
	hosts    hostTable
	offers   map[listenerHost][]offer
	// clientRules has the hosts whose clients must show a certificate.
	clientRules map[listenerHost]clientRule

	routes     []*route
	routeNames map[string]int
	seenEvents map[Event]bool
	// unguarded holds the hosts on which a namespace has lost a guard to a limit.
	unguarded map[scope]bool
	cookies   map[hostCookie]string // the Service and port that has each affinity cookie
}

// Translate offers the config of a cluster to try. If that returns gw's faults, it closes
// the parts that have them and offers the config again. An error is a fault that is no object's.
func Translate(objects *Objects, settings *Settings, try func(*Result) error) (*Result, error) {
	rejected := rejections{}
	for {
		result := translateOnce(objects, settings, rejected)
		err := try(result)
		if err == nil {
			result.HadFaults = len(rejected) > 0
			return result, nil
		}
		if !rejected.add(result.Config, err) {
			return nil, err
		}
	}
}

// Validate is a try for Translate that starts nothing.
func Validate(r *Result) error { return r.Config.Validate() }

// translateOnce translates again with smaller shares for as long as a limit is passed.
// Who is cut at a limit depends on the order of all objects, which shards do not keep.
func translateOnce(objects *Objects, settings *Settings, rejected rejections) *Result {
	quotas := newQuotas()
	for usesShards := objects.shards != nil; ; usesShards = false {
		t := newTranslator(objects, settings, rejected, quotas, len(objects.ingresses))
		t.grants, t.tlsPolicies, t.usesShards = byNamespace(objects.grants), byNamespace(objects.tlsPolicies), usesShards
		t.translate()
		if usesShards && !quotas.fit() {
			quotas = newQuotas() // a pool of several shards has counted several times
		} else if !quotas.lowerShare() {
			return t.Result
		}
	}
}

// newTranslator has room for about size routes.
func newTranslator(objects *Objects, settings *Settings, rejected rejections, quotas *quotas, size int) *translator {
	t := &translator{
		Result: &Result{
			Config: new(settings.Base), Certificates: map[string]*gateway.Certificate{}, Authorities: map[string]*x509.CertPool{}, Passwords: map[string][]byte{},
			Backends: make(map[Name][]Backend, size), Services: make(map[Name]bool, size), Secrets: map[Name]bool{}, ConfigMaps: map[Name]bool{},
			Report: Report{Ingresses: make(map[Name]bool, size), Owners: make(Owners, size)},
		},
		objects: objects, settings: settings, rejections: rejected, quotas: quotas,
		mentions: make([]mention, 0, size), hosts: make(hostTable, size), offers: map[listenerHost][]offer{}, clientRules: map[listenerHost]clientRule{},
		routes: make([]*route, 0, size), routeNames: map[string]int{}, seenEvents: map[Event]bool{}, unguarded: map[scope]bool{}, cookies: map[hostCookie]string{},
	}
	t.Config.Pools = make(map[string]config.Pool, size)
	return t
}

// translate first learns who names each host, and then serves what each namespace may.
func (t *translator) translate() {
	t.Config.Listeners = map[string]config.Listener{httpListener: t.settings.HTTP}
	t.addSecureListener(httpsListener, t.settings.HTTPS)
	t.Report.Addresses = t.addresses()

	gateways := t.readGateways()
	attached := t.attachRoutes(gateways)
	shards, rest := t.translateShards()
	ingresses := t.readIngresses(rest)
	t.assignHosts()

	t.openListeners(gateways)
	for _, r := range attached {
		t.addGatewayRoute(r)
	}
	t.reportGateways(gateways)
	t.reportTLSPolicies(attached)
	t.addIngresses(ingresses)
	for _, s := range shards {
		t.addShard(s)
	}
	t.reportOverlaps()
	if c := t.settings.checker; c != nil {
		c.lastShared = t.sharedHosts()
	}
	t.addCertificates()
	t.addClientRules()
	t.Config.Routes = append(t.finishRoutes(), t.refuseOtherNames(gateways)...)
}

// addresses returns where clients reach gw.
func (t *translator) addresses() []string {
	if t.settings.PublishService == (Name{}) {
		return t.settings.PublishAddresses
	}
	t.Services[t.settings.PublishService] = true
	if service := t.objects.services[t.settings.PublishService]; service != nil && len(service.addresses) > 0 {
		return service.addresses
	}
	return []string{}
}

// source is an object that routes come from.
type source struct {
	kind   string
	object metav1.Object
	// permitted is an object of another namespace that it needs no ReferenceGrant for.
	permitted Name
	// open counts the routes that serve, and faults says why others do not.
	open   int
	faults []string
}

func (s *source) namespace() string { return s.object.GetNamespace() }

func (s *source) String() string {
	return s.kind + "/" + s.object.GetNamespace() + "/" + s.object.GetName()
}
