package filters

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
)

// lasting is the claims of a good token.
const lasting = `"iss":"id","aud":"shop","sub":"ann","exp":4000000000`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func namedKey(id string) jose.JSONWebKey {
	seed := sha256.Sum256([]byte(id))
	return jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(seed[:]), KeyID: id}
}

func keySet(keys ...jose.JSONWebKey) string {
	return string(must(json.Marshal(jose.JSONWebKeySet{Keys: keys})))
}

func bearerOf(algorithm jose.SignatureAlgorithm, key jose.JSONWebKey, claims string) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return "Authorization: Bearer " + must(must(signer.Sign([]byte("{"+claims+"}"))).CompactSerialize())
}

func jwtRoute(t *testing.T, keys string, claims map[string]string) config.Route {
	return config.Route{JWT: &config.JWT{JWKSFile: tokenFile(t, keys), Issuer: "id", Audience: "shop", Claims: claims}}
}

func TestJWTChecksIssuerAudienceAndTimes(t *testing.T) {
	key := namedKey("one")
	f := startFilter(t, newJWT, jwtRoute(t, keySet(key), nil))
	for claims, want := range map[string]error{
		lasting: nil,
		`"iss":"id","aud":["a","shop"],"exp":2000.5`:                                    nil,
		`"iss":"id","aud":"shop","exp":980,"nbf":1020`:                                  nil,
		`"iss":"id","aud":"shop","exp":970`:                                             errExpired,
		`"iss":"id","aud":"shop","exp":2000,"nbf":1031`:                                 errEarly,
		`"iss":"id","aud":"shop"`:                                                       errNoExpiry,
		`"iss":"id","aud":"shop","exp":null`:                                            errNoExpiry,
		`"iss":"id","aud":"shop","EXP":2000`:                                            errNoExpiry,
		`"iss":"id","aud":"shop","exp":"2000"`:                                          errors.New("the token's exp has the wrong type"),
		`"iss":"id","aud":"shop","exp":2000,"sub":{}`:                                   errors.New("the token's sub has the wrong type"),
		`"iss":"id","aud":"shop","exp":2000,"sub":47,"jti":1,"iat":"x"`:                 nil,
		`"iss":"id","client_id":"shop","exp":2000`:                                      nil,
		`"iss":"id","client_id":"other","exp":2000`:                                     errAudience,
		`"iss":"id","aud":"other","client_id":"shop","exp":2000`:                        errAudience,
		`"iss":"id","aud":[],"client_id":"shop","exp":2000`:                             errAudience,
		lasting + `,"events":["concert"]`:                                               nil,
		lasting + `,"events":{"http://schemas.openid.net/event/backchannel-logout":{}}`: errOtherKind,
		`"iss":"id/","aud":"shop","exp":2000`:                                           errIssuer,
		`"iss":"id","aud":"shopping","exp":2000`:                                        errAudience,
		`"iss":"id","exp":2000`:                                                         errAudience,
		`"iss":"id","aud":"x","aud":"shop","exp":2000`:                                  errNotJWT,
	} {
		for range 2 { // the second time from the cache
			r := newRequest("", bearerOf(jose.EdDSA, key, claims))
			r.Time = time.Unix(1000, 0)
			if v := f.Request(r); want == nil && v.Kind != filter.Admitted || want != nil && (v.Status != 401 || v.Detail != want.Error()) {
				t.Errorf("%s: got %+v, want %v", claims, v, want)
			}
		}
	}
	r := newRequest("", bearerOf(jose.EdDSA, key, lasting))
	r.Time = time.Unix(4000000030, 0)
	if v := f.Request(r); v.Detail != errExpired.Error() {
		t.Errorf("a cached token after its time: %+v", v)
	}
}

func TestJWTTakesOnlySignaturesOfItsKeys(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	var (
		anyRSA  = jose.JSONWebKey{Key: rsaKey, KeyID: "rsa"}
		ec      = jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: "ec"}
		secret  = jose.JSONWebKey{Key: []byte(strings.Repeat("s", 32)), KeyID: "secret"}
		weak    = jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 1024)), KeyID: "weak"}
		encrypt = jose.JSONWebKey{Key: namedKey("enc").Key, KeyID: "enc", Use: "enc"}
		onlyRS  = jose.JSONWebKey{Key: rsaKey, KeyID: "rs", Algorithm: "RS256"}
		asHMAC  = jose.JSONWebKey{Key: must(x509.MarshalPKIXPublicKey(&rsaKey.PublicKey)), KeyID: "rsa"}
	)
	keys := strings.Replace(keySet(anyRSA.Public(), ec, secret, weak, encrypt, onlyRS), "[", `[{"kty":"future"},`, 1)
	f := startFilter(t, newJWT, jwtRoute(t, keys, nil))
	encode := base64.RawURLEncoding.EncodeToString
	good := bearerOf(jose.RS256, anyRSA, lasting)
	parts := strings.Split(good, ".")
	for name, tc := range map[string]struct {
		header string
		want   bool
	}{
		"RS256":               {good, true},
		"PS512":               {bearerOf(jose.PS512, anyRSA, lasting), true},
		"ES256":               {bearerOf(jose.ES256, ec, lasting), true},
		"HS256":               {bearerOf(jose.HS256, secret, lasting), true},
		"no key id":           {bearerOf(jose.ES256, jose.JSONWebKey{Key: ec.Key}, lasting), true},
		"a stranger's key":    {bearerOf(jose.EdDSA, jose.JSONWebKey{Key: namedKey("x").Key}, lasting), false},
		"a short key":         {bearerOf(jose.RS256, weak, lasting), false},
		"a key to encrypt":    {bearerOf(jose.EdDSA, encrypt, lasting), false},
		"not the key's alg":   {bearerOf(jose.PS256, onlyRS, lasting), false},
		"a public key as MAC": {bearerOf(jose.HS256, asHMAC, lasting), false},
		"alg none":            {"Authorization: Bearer " + encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", false},
		"other claims":        {parts[0] + "." + encode([]byte("{"+lasting+`,"admin":true}`)) + "." + parts[2], false},
	} {
		if admits(f, tc.header) != tc.want {
			t.Errorf("%s: want %v", name, tc.want)
		}
	}
	if list, err := parseKeys([]byte(keySet(secret)), false); err != nil || len(list.keys) > 0 {
		t.Errorf("a published secret gives %v and %v", list, err)
	}
}

// signedWithHeader makes a token by namedKey("one").
func signedWithHeader(header string) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(header)) + "." + encode([]byte("{"+lasting+"}"))
	return "Authorization: Bearer " + text + "." + encode(ed25519.Sign(namedKey("one").Key.(ed25519.PrivateKey), []byte(text)))
}

func TestJWTHeadersAndSpellings(t *testing.T) {
	key := namedKey("one")
	key.Algorithm = "EdDSA"
	f := startFilter(t, newJWT, jwtRoute(t, keySet(key), nil))
	for header, want := range map[string]bool{
		`{"alg":"Ed25519"}`: true, `{"alg":"EdDSA","typ":"at+jwt"}`: true, `{"alg":"EdDSA","typ":"application/Logout+JWT"}`: false, `{"alg":"HS256"}`: false,
	} {
		if got := admits(f, signedWithHeader(header)); got != want {
			t.Errorf("%s: admitted is %v", header, got)
		}
	}
	good := signedWithHeader(`{"alg":"EdDSA"}`)
	if spare := good[:len(good)-1] + string(good[len(good)-1]+1); admits(f, spare) {
		t.Errorf("%s passes for %s", spare, good)
	}
}

func TestTokenHasOneRateLimitWhateverItsSignature(t *testing.T) {
	key := jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	f := startFilter(t, newJWT, jwtRoute(t, keySet(key), nil))
	limit := &rateLimit{header: "authorization", limiter: newLimiter(config.RateLimit{Requests: 1, Burst: 1, Per: time.Hour})}
	for _, want := range []int{0, 429} {
		r := newRequest("", bearerOf(jose.ES256, key, lasting)) // each time with another signature
		f.Request(r)
		if got := limit.Request(r).Status; got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestJWTRequiresClaims(t *testing.T) {
	key := namedKey("one")
	route := jwtRoute(t, keySet(key), nil)
	route.JWT.Require = map[string]string{"scope": "write", "user.verified": "true"}
	f := startFilter(t, newJWT, route)
	for scope, want := range map[string]int{
		`"write"`: 0, `"read write"`: 0, `["read", "write"]`: 0, `"writer"`: 403, `"read,write"`: 403, `["read write"]`: 403, `[["write"]]`: 403, `{"write":1}`: 403, `null`: 403,
	} {
		for verified, want := range map[string]int{"true": want, "false": 403} {
			v := f.Request(newRequest("", bearerOf(jose.EdDSA, key, lasting+`,"scope":`+scope+`,"user":{"verified":`+verified+"}")))
			if v.Status != want || want == 0 && v.Kind != filter.Admitted {
				t.Errorf("scope %s, verified %s: got %+v, want %d", scope, verified, v, want)
			}
		}
	}
}

func TestKeysAreReadAsIssuersWriteThem(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	var ecKey *ecdsa.PrivateKey
	var point []byte // 4, x and y
	for point == nil || point[1] != 0 {
		ecKey = must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))
		point = must(ecKey.PublicKey.Bytes())
	}
	encode := base64.StdEncoding.EncodeToString
	keys := fmt.Sprintf(`{"keys": [{"kty":"RSA","n":%q,"e":"AQAB","x5t":"?"}, {"kty":"EC","crv":"P-521","x":%q,"y":%q},
		{"kty":"oct","kid":"short","k":"c2VjcmV0"}, {"kty":"RSA","use":"enc"}]}`, encode(append([]byte{0}, rsaKey.N.Bytes()...)), encode(point[2:67]), encode(point[67:]))
	f := startFilter(t, newJWT, jwtRoute(t, keys, nil))
	for algorithm, key := range map[jose.SignatureAlgorithm]jose.JSONWebKey{jose.RS256: {Key: rsaKey}, jose.ES512: {Key: ecKey}} {
		if !admits(f, bearerOf(algorithm, key, lasting)) {
			t.Errorf("%s is refused", algorithm)
		}
	}
	const want = `[warning: jwt.jwks_file: key 3, with the id "short", is not used: the secret has 6 bytes, and needs 32]`
	if got := fmt.Sprint(f.(*jwtFilter).warnings()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClaimsAsHeaders(t *testing.T) {
	key := namedKey("one")
	token := bearerOf(jose.EdDSA, key, lasting+`,"n":12345678901234567890,"ok":true,"groups":["a","b"],"odd":["a,admin"],"none":null,
		"name":"Zoë","lines":"a\r\nX: 1","padded":" root","realm":{"roles": ["r"], "n": 1},"https://a.test/x":"y"`)
	for claim, want := range map[string]string{
		"n": "12345678901234567890", "ok": "true", "groups": "a,b", "odd": `["a,admin"]`, "name": "Zoë", "https://a.test/x": "y",
		"realm.roles": "r", "realm": `{"roles":["r"],"n":1}`, "none": "", "lines": "", "padded": "", "absent": "", "sub.x": "", "SUB": "",
	} {
		r := newRequest("", token)
		v := startFilter(t, newJWT, jwtRoute(t, keySet(key), map[string]string{"X-Claim": claim})).Request(r)
		if got := r.Forward.Get("X-Claim"); v.Kind != filter.Admitted || string(got) != want || want == "" && len(r.Forward) > 0 {
			t.Errorf("%s: got %q and %+v, want %q", claim, got, v, want)
		}
	}
}

func TestVerifiedCacheIsBounded(t *testing.T) {
	var cache verifiedCache
	entry := &verified{subject: make([]byte, 1000)}
	for i := range 3 * maxVerifiedBytes / entry.size() {
		key := verifiedKey{credential: sha256.Sum256(fmt.Append(nil, i))}
		cache.put(&key, entry)
		if cache.get(&key) == nil {
			t.Fatal("the newest entry is missing")
		}
	}
	held := 0
	for i := range cache.shards {
		held += len(cache.shards[i].entries) * entry.size()
	}
	if held > maxVerifiedBytes || held < maxVerifiedBytes*9/10 {
		t.Errorf("it holds %d bytes", held)
	}
}

func FuzzKeysAndClaims(f *testing.F) {
	f.Add(keySet(namedKey("one")), "keys.kid")
	f.Add(`{"a":{"b":[1, "x"]}}`, "a.b")
	token := must(jose.ParseSignedCompact(strings.TrimPrefix(bearerOf(jose.EdDSA, namedKey("stranger"), lasting), "Authorization: Bearer "), algorithms))
	f.Fuzz(func(t *testing.T, text, claim string) {
		list, _ := parseKeys([]byte(text), true)
		if _, err := list.verify(token); err == nil {
			t.Fatal("a stranger's token passes")
		}
		reader := &jwtFilter{cfg: config.JWT{Issuer: "id", Audience: "shop"}, claims: []string{claim}}
		_, _ = reader.readClaims([]byte("{" + lasting + `,"x":` + text + "}"))
	})
}
