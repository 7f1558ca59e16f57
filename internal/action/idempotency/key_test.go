package idempotency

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

func TestWhichRequestsAreRepeats(t *testing.T) {
	type try struct{ fields, body string }
	form := func(boundary, content string) try {
		return try{`Content-Type: Multipart/Form-Data; boundary="` + boundary + `"`, "--" + boundary + "\r\n\r\n" + content + "\r\n--" + boundary + "--\r\n"}
	}
	keys := NewKeys(config.Idempotency{Header: "Client-Token"}, "orders", []string{"gw"})
	for name, tc := range map[string]struct {
		first, second try
		want          string
	}{
		"a new boundary":           {form("a", "paid"), form("bb", "paid"), "repeat"},
		"a boundary within a line": {form("a", "x--a"), form("b", "x--b"), "refused"},
		"another form":             {form("a", "paid"), form("b", "owed"), "refused"},
		"another order of headers": {try{fields: "X-User: 1|X-Tenant: 2|Cookie: a=1; b=2"}, try{fields: "cookie: b=2|x-tenant: 2|x-user: 1|cookie: a=1"}, "repeat"},
		"swapped values":           {try{fields: "X-User: 1|X-Tenant: 2"}, try{fields: "X-User: 2|X-Tenant: 1"}, "refused"},
		"an affinity cookie":       {try{fields: "Accept: a"}, try{fields: "Cookie: gw=1"}, "repeat"},
		"a cookie with no value":   {try{fields: "Cookie: ann"}, try{fields: "Cookie: bob"}, "refused"},
		"the key's two spellings":  {try{fields: "Client-Token: k"}, try{fields: `Client-Token: "k"`}, "repeat"},
		"a token's letter case":    {try{fields: "Client-Cert: c|Authorization: Bearer a"}, try{fields: "Client-Cert: c|Authorization: Bearer A"}, "refused"},
		"another Authorization":    {try{fields: "Authorization: a"}, try{fields: "Authorization: b"}, "new key"},
	} {
		t.Run(name, func(t *testing.T) {
			request := func(of try) *Request {
				r := &Request{Key: []byte("k"), Body: []byte(of.body)}
				r.Fields = fieldsOf(of.fields)
				return r
			}
			first, second := keys.StoreKey(request(tc.first)), keys.StoreKey(request(tc.second))
			got := "repeat"
			if first.ID != second.ID {
				got = "new key"
			} else if first.Request != second.Request {
				got = "refused"
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
