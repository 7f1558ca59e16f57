package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestFlags(t *testing.T) {
	for args, want := range map[string]string{
		"":                                "Command:serve",
		"serve --http :80":                "HTTP::80 HTTPS::8443",
		"--ingress-class nginx check":     "Command:check",
		"check -f a,b -f - -n shop":       "Check:{File:[a,b -] Namespace:shop}",
		"--namespaces a,b --namespaces=c": "Namespaces:[a b c]",
		"--shared-hosts":                  "SharedHosts:true UpdateStatus:true",
		"--update-status=false":           "UpdateStatus:false",
		"--no-update-status":              "UpdateStatus:false",
		"--gateway a/b":                   "Gateway:{Namespace:a Name:b}",

		"chek":                                      `"chek" is not a command`,
		"--update-status false":                     `"false" is not a command`,
		"--namespace shop":                          "only for check",
		"--gateway a":                               "is not NAMESPACE/NAME",
		"--trusted-proxies ::1/128,a":               `"a" is not a network`,
		"--kubeconfig /no/such/config":              "--kubeconfig: ",
		"--publish-service a/b --publish-address c": "cannot be used together",
	} {
		f, err := parseFlags(strings.Fields(args), io.Discard)
		gwtest.Contains(t, fmt.Sprintf("%+v %v", f, err), want)
	}
}

func TestListFlags(t *testing.T) {
	for arg, want := range map[string]string{
		"--namespaces=a,":                       "Namespaces:[a] ",
		"--namespaces= a, ,b":                   "Namespaces:[a b] ",
		"--ingress-class=gw,":                   "IngressClass:[gw] ",
		"--private-auth-hosts=,a.test":          "PrivateAuthHosts:[a.test] ",
		"--publish-address=::1, 192.0.2.1,a.b,": "PublishAddress:[::1 192.0.2.1 a.b] ",

		"--namespaces=":                 "the list is empty",
		"--ingress-class= ,":            "the list is empty",
		"--namespaces=a,B":              `"B" is not the name of a namespace`,
		"--publish-address=a.test:80":   "neither an IP address nor a host name",
		"--publish-address=192.0.2.256": "neither an IP address nor a host name",
	} {
		f, err := parseFlags([]string{arg}, io.Discard)
		gwtest.Contains(t, fmt.Sprintf("%+v %v", f, err), want)
	}
}
