//go:build cluster && linux

package test

import (
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/gw/gw/kubernetes/internal/translate"

	"github.com/gw/gw/internal/gwtest"
)

// extendedFeatures are those beyond the core that docs/kubernetes.md names.
var extendedFeatures = []features.FeatureName{
	features.SupportGatewayPort8080, features.SupportGatewayHTTPListenerIsolation,
	features.SupportHTTPRouteMethodMatching, features.SupportHTTPRouteQueryParamMatching,
	features.SupportHTTPRouteResponseHeaderModification, features.SupportHTTPRouteHostRewrite, features.SupportHTTPRoutePathRewrite,
	features.SupportHTTPRouteSchemeRedirect, features.SupportHTTPRoutePortRedirect, features.SupportHTTPRoutePathRedirect,
	features.SupportHTTPRoute303RedirectStatusCode, features.SupportHTTPRoute307RedirectStatusCode, features.SupportHTTPRoute308RedirectStatusCode,
	features.SupportHTTPRouteRequestTimeout, features.SupportHTTPRouteBackendTimeout,
	features.SupportHTTPRouteBackendProtocolH2C, features.SupportHTTPRouteBackendProtocolWebSocket,
	features.SupportHTTPRouteParentRefPort, features.SupportHTTPRouteDestinationPortMatching,
}

// knownFailures are tests of those features where gw differs on purpose. None is of the core.
var knownFailures = []string{
	// They ask for a redirect to the request's own URL, which gw never sends.
	"HTTPRoute303Redirect", "HTTPRoute307Redirect", "HTTPRoute308Redirect", "HTTPRouteRedirectPortAndScheme",
	// It wants 404 for a HEAD, where a route for GET takes that too.
	"HTTPRouteMethodMatching",
}

func TestConformance(t *testing.T) {
	gwtest.Must(t, installGatewayAPI())
	t.Setenv("KUBECONFIG", file("admin.kubeconfig"))
	options := conformance.DefaultOptions(t)
	options.GatewayClassName, options.CleanupBaseResources = "gw", false
	options.ConformanceProfiles = []suite.ConformanceProfileName{suite.GatewayHTTPConformanceProfileName, suite.GatewayGRPCConformanceProfileName}
	options.SupportedFeatures, options.SkipTests = extendedFeatures, knownFailures
	s, err := suite.NewConformanceTestSuite(options)
	gwtest.Must(t, err)

	startReplica(t, nodeAddress)
	s.Setup(t, tests.ConformanceTests)
	// One test gives this Gateway and another different routes for the same requests, so it needs an address of its own.
	const dedicated = "all-namespaces"
	_, err = kubectl("", "-n", suite.InfrastructureNamespace, "annotate", "gateway", dedicated, translate.DedicatedAnnotation+"=true")
	gwtest.Must(t, err)
	startReplica(t, dedicatedAddress, "--gateway", suite.InfrastructureNamespace+"/"+dedicated, "--publish-address", dedicatedAddress)
	awaitOutput(t, dedicatedAddress, "-n", suite.InfrastructureNamespace, "get", "gateway", dedicated)

	t.Cleanup(func() {
		report, err := s.Report()
		gwtest.Must(t, err)
		for _, profile := range report.ProfileReports {
			t.Logf("%s: core %+v, extended %+v", profile.Name, profile.Core, profile.Extended)
		}
	})
	gwtest.Must(t, s.Run(t, tests.ConformanceTests))
}
