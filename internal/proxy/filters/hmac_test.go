package filters

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
)

func macOf(secret, text string) []byte {
	m := hmac.New(sha256.New, []byte(secret))
	m.Write([]byte(text))
	return m.Sum(nil)
}

func hmacRoute(t *testing.T, scheme, secrets string) config.Route {
	return config.Route{HMAC: &config.HMAC{Scheme: scheme, SecretFile: tokenFile(t, secrets), Tolerance: 5 * time.Minute}}
}

func TestWebhookSignatures(t *testing.T) {
	inHex := func(secret, text string) string { return hex.EncodeToString(macOf(secret, text)) }
	standard := func(id, stamp, text string) string {
		return "webhook-id: " + id + "|webhook-timestamp: " + stamp + "|webhook-signature: v1a,AA v1,AA v1," + base64.StdEncoding.EncodeToString(macOf("key1", text))
	}
	for _, tc := range []struct {
		scheme, lines string
		want          bool
	}{
		{"github", "X-Hub-Signature-256: sha256=" + inHex("whsec_a2V5MQ==", "body"), true},
		{"github", "X-Hub-Signature-256: sha256=" + inHex("b2xk", "body"), true},
		{"github", "X-Hub-Signature-256: sha256=" + inHex("b2xk", "other"), false},
		{"github", "X-Hub-Signature-256: sha256=" + inHex("# comment", "body"), false},
		{"github", "X-Hub-Signature-256: sha256=" + inHex("", "body"), false},
		{"github", "X-Hub-Signature-256: sha256=" + inHex("b2xk", "body")[:62], false},
		{"github", "X-Hub-Signature-256: sha256=", false},
		{"stripe", "Stripe-Signature: t=700,v1=00,v1=" + inHex("b2xk", "700.body") + ",v0=00", true},
		{"stripe", "Stripe-Signature: t=699,v1=" + inHex("b2xk", "699.body"), false},
		{"stripe", "Stripe-Signature: t=1301,v1=" + inHex("b2xk", "1301.body"), false},
		{"stripe", "Stripe-Signature: t=1000,t=1,v1=" + inHex("b2xk", "1.body"), false},
		{"stripe", "Stripe-Signature: t=1000,v0=" + inHex("b2xk", "1000.body"), false},
		{"stripe", "Stripe-Signature: v1=" + inHex("b2xk", "body"), false},
		{"standard", standard("m1", "1300", "m1.1300.body"), true},
		{"standard", strings.ReplaceAll(standard("m1", "1300", "m1.1300.body"), "webhook-", "svix-"), true},
		{"standard", strings.ReplaceAll(standard("m1", "699", "m1.699.body"), "webhook-", "svix-"), false},
		{"standard", standard("m2", "1300", "m1.1300.body"), false},
		{"standard", standard("m1", "699", "m1.699.body"), false},
		{"standard", standard("m1", "", "m1..body"), false},
		{"standard", standard("m1", "1000", "m1.1000.body") + "|Webhook-Id: m2", false},
	} {
		f := startFilter(t, newHMAC, hmacRoute(t, tc.scheme, "\ufeff# comment\r\nb2xk \r\n\r\nwhsec_a2V5MQ==\r\n"))
		r := newRequest("body", strings.Split(tc.lines, "|")...)
		r.Time = time.Unix(1000, 0)
		if v := f.Request(r); (v.Kind == filter.Admitted) != tc.want || !tc.want && v.Status != 401 {
			t.Errorf("%s: got %+v, want %v", tc.lines, v, tc.want)
		}
	}
}

func TestBadSecretFilesAreNamedWithoutTheSecret(t *testing.T) {
	for text, want := range map[string]string{
		"#s3cret": "no secret", "whsec_": "line 1", "\ns3cret!": "line 2", strings.Repeat("s3cret\n", 17): "more than 16",
	} {
		if _, err := newHMAC(newEnv(hmacRoute(t, "standard", text))); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzWebhookHeaders(f *testing.F) {
	f.Add("a2V5", "t=1,v1=00 v1,AA==", "1")
	f.Fuzz(func(t *testing.T, text, list, stamp string) {
		for _, scheme := range webhookSchemes {
			secrets, _ := scheme.parseSecrets(text)
			guard := &hmacFilter{cfg: config.HMAC{Tolerance: 1 << 62}, scheme: scheme, secrets: secrets}
			if admits(guard, scheme.header+": "+list, "Webhook-Id: 1", "Webhook-Timestamp: "+stamp) {
				t.Fatal("a made-up signature passes")
			}
		}
	})
}
