package credentials

import (
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

func fieldsOf(lines string) (fields wire.Fields) {
	for line := range strings.SplitSeq(lines, "|") {
		name, value, _ := strings.Cut(line, ": ")
		fields = append(fields, wire.NewField(name, value))
	}
	return fields
}

func TestWhatCountsAsACredential(t *testing.T) {
	rules := Rules{Scope: config.Scope{Headers: []string{"X-Shop", "X-CSRF-Of"}, Cookie: "sid"}, AffinityCookies: []string{"gw"}}
	const tokens = "Authorization: t|Cookie: a=1"
	for name, tc := range map[string]struct {
		identity, fields string
		fromProxy        bool
		want             string
	}{
		"words in a name":      {fields: "X-Auth: 1|x_api_key: 1|ApiKey: 1|My-SESSION: 1|X-User: 1|Tenant: 1|X-Account-Id: 1|X-Token: 1", want: "X-Auth x_api_key ApiKey My-SESSION X-User Tenant X-Account-Id X-Token"},
		"other names":          {fields: "Accept: 1|User-Agent: 1|X-User-Agent: 1|Sec-Fetch-User: 1|X-CSRF-Token: 1|X-XSRF-Token: 1"},
		"the scope's headers":  {fields: "x_shop: 1|X-CSRF-Of: 1", want: "x_shop X-CSRF-Of"},
		"cookies but gw's":     {fields: "Cookie: a=1; gw=2;|Cookie: b=2", want: "a b"},
		"the scope's cookie":   {fields: "Cookie: a=1; sid=2", want: "sid"},
		"a password":           {identity: "basic 3:ann;", fields: tokens, want: "identity Authorization a"},
		"a JWT":                {identity: "basic 3:ann;jwt 1:i 1:u;", fields: tokens + "|X-Tenant: 1", want: "identity X-Tenant"},
		"forward_auth":         {identity: "forward_auth 1:u;", fields: tokens + "|Cookie: sid=1", want: "identity sid"},
		"a certificate":        {fields: "Client-Cert: c|Authorization: t", want: "Client-Cert Authorization"},
		"a proxy's":            {fields: "Client-Cert: c|Authorization: t", fromProxy: true, want: "Authorization"},
		"a proxy's, no token":  {fields: "Client-Cert: c|Authorization: ", fromProxy: true, want: "Client-Cert"},
		"a proxy's, all alone": {fields: "Client-Cert: c", fromProxy: true, want: "Client-Cert"},
	} {
		t.Run(name, func(t *testing.T) {
			r := Request{Fields: fieldsOf(tc.fields), Identity: []byte(tc.identity), FromProxy: tc.fromProxy}
			var names []string
			found := rules.Append(nil, &r)
			for _, c := range found {
				names = append(names, string(c.Name))
			}
			if got := strings.Join(names, " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			if n := testing.AllocsPerRun(10, func() { found = rules.Append(found[:0], &r) }); n != 0 {
				t.Errorf("%v allocations", n)
			}
		})
	}
}
