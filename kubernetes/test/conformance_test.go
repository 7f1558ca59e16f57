//go:build cluster && linux

package test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/gw/gw/kubernetes/internal/translate"

	"github.com/gw/gw/internal/gwtest"
)

var profiles = []suite.ConformanceProfileName{
	suite.GatewayHTTPConformanceProfileName, suite.GatewayGRPCConformanceProfileName, suite.GatewayTLSConformanceProfileName, suite.GatewayTCPConformanceProfileName,
}

// extendedFeatures are those beyond the core that docs/gateway-api.md claims.
var extendedFeatures = []features.FeatureName{
	features.SupportGatewayPort8080, features.SupportGatewayHTTPListenerIsolation, features.SupportGatewayAddressEmpty,
	features.SupportGatewayFrontendClientCertificateValidation, features.SupportGatewayFrontendClientCertificateValidationInsecureFallback,
	features.SupportGatewayBackendClientCertificate, features.SupportBackendTLSPolicy, features.SupportBackendTLSPolicySANValidation,
	features.SupportHTTPRouteMethodMatching, features.SupportHTTPRouteQueryParamMatching,
	features.SupportHTTPRouteResponseHeaderModification, features.SupportHTTPRouteBackendRequestHeaderModification,
	features.SupportHTTPRouteHostRewrite, features.SupportHTTPRoutePathRewrite,
	features.SupportHTTPRouteSchemeRedirect, features.SupportHTTPRoutePortRedirect, features.SupportHTTPRoutePathRedirect,
	features.SupportHTTPRoute303RedirectStatusCode, features.SupportHTTPRoute307RedirectStatusCode, features.SupportHTTPRoute308RedirectStatusCode,
	features.SupportHTTPRouteRequestTimeout, features.SupportHTTPRouteBackendTimeout, features.SupportHTTPRouteRetry, features.SupportHTTPRouteCORS,
	features.SupportHTTPRouteRequestMirror, features.SupportHTTPRouteRequestMultipleMirrors, features.SupportHTTPRouteRequestPercentageMirror,
	features.SupportHTTPRouteBackendProtocolH2C, features.SupportHTTPRouteBackendProtocolWebSocket,
	features.SupportHTTPRouteParentRefPort, features.SupportHTTPRouteDestinationPortMatching,
	features.SupportHTTPRouteNamedRouteRule, features.SupportGRPCRouteNamedRouteRule,
}

// dedicatedFor has, by test, the Gateways that it expects to differ from another on the same port and name.
var dedicatedFor = map[string][]string{
	"GatewayFrontendInvalidDefaultClientCertificateValidation": {"invalid-default-client-validation-config"},
	"TLSRouteHostnameIntersection": {
		"gw-tlsroute-exact-hostname-x-1", "gw-tlsroute-more-specific-wc-hostname-x-2", "gw-tlsroute-less-specific-wc-hostname-x-3", "gw-tlsroute-empty-hostname-x-4",
	},
}

// dedicate gives a Gateway an address of its own, as the manual says.
func dedicate(t *testing.T, gateway, address string) {
	_, err := run("", "ip", "addr", "replace", address+"/32", "dev", "lo")
	gwtest.Must(t, err)
	_, err = kubectl("", "-n", suite.InfrastructureNamespace, "annotate", "gateway", gateway, translate.DedicatedAnnotation+"=true")
	gwtest.Must(t, err)
	startReplica(t, address, "--gateway", suite.InfrastructureNamespace+"/"+gateway, "--publish-address", address)
	awaitOutput(t, address, "-n", suite.InfrastructureNamespace, "get", "gateway", gateway)
}

// withDedicatedGateways returns the suite's tests. Those of dedicatedFor first get their deployments.
func withDedicatedGateways() (all []suite.ConformanceTest) {
	for _, test := range tests.ConformanceTests {
		body := test.Test
		test.Test = func(t *testing.T, s *suite.ConformanceTestSuite) {
			for i, gateway := range dedicatedFor[test.ShortName] {
				dedicate(t, gateway, fmt.Sprint("10.99.0.", 11+i))
			}
			body(t, s)
		}
		all = append(all, test)
	}
	return all
}

func TestConformance(t *testing.T) {
	gwtest.Must(t, installGatewayAPI())
	t.Setenv("KUBECONFIG", file("admin.kubeconfig"))
	options := conformance.DefaultOptions(t)
	options.GatewayClassName, options.CleanupBaseResources = "gw", false
	options.ConformanceProfiles, options.SupportedFeatures = profiles, extendedFeatures
	options.DisableParallelTests = true // their Gateways share an address, and some ask the same host's clients for different certificates
	s, err := suite.NewConformanceTestSuite(options)
	gwtest.Must(t, err)

	startReplica(t, nodeAddress)
	s.Setup(t, tests.ConformanceTests)
	dedicate(t, "all-namespaces", dedicatedAddress) // one test gives it and another different routes for the same requests
	t.Cleanup(func() {
		report, err := s.Report()
		gwtest.Must(t, err)
		for _, profile := range report.ProfileReports {
			t.Logf("%s: core %+v", profile.Name, profile.Core.Statistics)
			if extended := profile.Extended; extended != nil {
				t.Logf("%s: extended %+v, without %s", profile.Name, extended.Statistics, extended.UnsupportedFeatures)
			}
		}
	})
	gwtest.Must(t, s.Run(t, withDedicatedGateways()))
}
