package router

import (
	"testing"

	"github.com/gw/gw/config"
)

func TestGuardChosenByAValueHoldsInEverySpelling(t *testing.T) {
	one, two := &config.Bearer{File: "one"}, &config.Bearer{File: "two"}
	expect(t, []config.Route{
		{Name: "rest", Path: "/"},
		{Name: "demo", Path: "/", Headers: values{"X-Tenant": "demo"}},
		{Name: "a", Path: "/", Headers: values{"X-Tenant": "a"}, Bearer: one},
		{Name: "a2", Path: "/", Headers: values{"X-Tenant": "a2"}, Bearer: one},
		{Name: "b", Path: "/", Headers: values{"X-Tenant": "b"}, Bearer: two},
		{Name: "public", Path: "/public"},
		{Name: "deep", Path: "/deep", Headers: values{"X-Deep": "*"}, Bearer: one},
		{Name: "list", Path: "/q", Query: values{"do_it": "list"}},
		{Name: "drop", Path: "/q", Query: values{"do_it": "drop"}, Bearer: one},
		{Name: "guest", Path: "/c", Cookies: values{"role": "guest"}},
		{Name: "admin", Path: "/c", Cookies: values{"role": "admin"}, Bearer: one},
		{Name: "shared", Path: "/f", Query: values{"file": "readme"}},
		{Name: "files", Path: "/f", Bearer: one},
	}, values{
		"GET h /|X-Tenant: a": "a", "GET h /|X-Tenant: demo": "demo", "GET h /|X_Tenant: demo": "rest", "GET h /|X-Tenant: a|X-Tenant: a": "a",
		"GET h /|X_Tenant: a": "400", "GET h /|x.tenant: a": "400", "GET h /|X-Tenant: demo, a": "400",
		"GET h /|X-Tenant: demo|X-Tenant: a": "400", "GET h /|X-Tenant: demo|X_Tenant: a": "400", "GET h /|X-Tenant: a|X-Tenant: b": "400",
		"GET h /|X-Tenant: a|X-Tenant: a2": "a", "GET h /|X-Tenant: a|X-Tenant: other": "a", "GET h /|X-Tenant: demo|X-Tenant: other": "demo",
		"GET h /public|X_Tenant: a": "public", "GET h /deep|X_Deep: 1": "400", "GET h /x/../deep|X_Deep: 1": "400", "GET h /DEEP|X_Deep: 1": "400",

		"GET h /q?do_it=drop": "drop", "GET h /q?do_it=list": "list", "GET h /q?do_it=list&do_it=drop": "400", "GET h /q?DO_IT=drop": "400",
		"GET h /q?do.it=drop": "400", "GET h /q?do_it[]=drop": "400", "GET h /q?x;do_it=drop": "400", "GET h /q?do_it=drop#": "400", "GET h /q?do_its=drop": "rest",

		"GET h /c|Cookie: role=admin": "admin", "GET h /c|Cookie: role=guest; role=admin": "400", "GET h /c|Cookie: role=guest|Cookie: role=admin": "400",
		`GET h /c|Cookie: role="admin"`: "400", "GET h /c|Cookie: role=%61dmin": "400", "GET h /c|Cookie: Role=admin": "400", "GET h /c|Cookie: x=1, role=admin": "400",

		"GET h /f?file=readme": "shared", "GET h /f?file=key": "files", "GET h /f?file=readme&file=key": "400", "GET h /f?file=readme&FILE=key": "400",
	})
}

func TestOverriddenMethodMeetsItsGuard(t *testing.T) {
	token := &config.Bearer{}
	expect(t, []config.Route{
		{Name: "rest", Path: "/"},
		{Name: "delete", Path: "/a", Methods: []string{"DELETE"}, Bearer: token},
		{Name: "put", Path: "/a", Methods: []string{"PUT"}, Bearer: token},
		{Name: "post", Path: "/b", Methods: []string{"POST"}},
		{Name: "others", Path: "/b", Bearer: token},
	}, values{
		"POST h /a": "rest", "POST h /a|X-HTTP-Method-Override: PATCH": "rest", "POST h /x|X-HTTP-Method-Override: DELETE": "rest",
		"POST h /a|X-HTTP-Method-Override: DELETE": "400", "POST h /a|X-HTTP-Method: delete": "400", "GET h /a|X_Method_Override: DELETE": "400",
		"POST h /a|X-HTTP-Method-Override: PATCH, DELETE": "400", "POST h /a|X-HTTP-Method: DELETE|X-Method-Override: PATCH": "400",
		"POST h /a?_method=%44elete": "400", "POST h /x/../a?_method=DELETE": "400", "PUT h /a|X-HTTP-Method: DELETE": "put",
		"POST h /b": "post", "POST h /b|X-HTTP-Method-Override: DELETE": "400", "GET h /b|X-HTTP-Method-Override: POST": "others",
	})
}
