package filters

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// clockSkew is how far the issuer's clock may be from gw's.
const clockSkew = 30 * time.Second

// algorithms leaves out "none". The type of a key decides which of them it can
// verify, so a public key never serves as an HMAC secret (RFC 8725, section 2.1).
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, algEd25519, jose.HS256, jose.HS384, jose.HS512,
}

// Why a token is refused. The client reads these.
var (
	errNoToken   = errors.New("the route needs a valid bearer token")
	errNotJWT    = errors.New("the token is not a signed JWT")
	errNoKeys    = errors.New("the issuer's keys could not be fetched")
	errNewKey    = errors.New("the token is not signed by a key of the issuer")
	errSignature = errors.New("the token's signature is wrong")
	errIssuer    = errors.New("the token is from another issuer")
	errAudience  = errors.New("the token is for another audience")
	errNoExpiry  = errors.New("the token has no exp")
	errExpired   = errors.New("the token has expired")
	errOtherKind = errors.New("the token is of another kind, such as a logout token")
	errEarly     = errors.New("the token is not valid yet")
)

// insufficientScope is RFC 6750's, section 3.1.
var insufficientScope = wire.NewField("WWW-Authenticate", `Bearer error="insufficient_scope"`)

// otherKinds are the values of typ for what an issuer signs with the same keys, but not to admit anyone (RFC 8725, section 3.11).
var otherKinds = []string{"logout+jwt", "secevent+jwt", "token-introspection+jwt", "dpop+jwt", "oauth-authz-req+jwt"}

// jwtFilter admits the holders of a JSON Web Token (RFC 7519) that is for this route.
type jwtFilter struct {
	cfg     config.JWT
	issuer  []byte
	headers []string
	// claims has the claim of each header and, after those, the rate limit's if there is one.
	claims []string
	rules  digest // of all that decides what a token's entry in the cache holds

	fileKeys *keyList
	// Set when the config is put in force.
	urlKeys *keyFetcher
	cache   *verifiedCache
}

func newJWT(env *Env) (filter.Filter, error) {
	cfg := env.Route.JWT
	if cfg == nil {
		return nil, nil
	}
	f := &jwtFilter{cfg: *cfg, issuer: []byte(cfg.Issuer), headers: slices.Sorted(maps.Keys(cfg.Claims))}
	for _, header := range f.headers {
		f.claims = append(f.claims, cfg.Claims[header])
	}
	if limit := env.Route.RateLimit; limit != nil && limit.Claim != "" {
		f.claims = append(f.claims, limit.Claim)
	}
	f.rules = sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", cfg.Issuer, cfg.Audience, f.claims, cfg.Require))
	useVerifiedCache(env, &f.cache)
	if cfg.JWKSURL != "" {
		useKeyFetcher(env, cfg.JWKSURL, &f.urlKeys)
		return f, nil
	}
	var err error
	f.fileKeys, err = loadFile(env, "jwt", cfg.JWKSFile, maxKeySetMiB, parseKeyFile)
	return f, err
}

func (f *jwtFilter) Traits() filter.Traits { return filter.Traits{Guard: true, Supplies: f.headers} }

func (f *jwtFilter) checks() []string {
	return []string{fmt.Sprintf("jwt %q %q %q %q %q", f.cfg.JWKSURL, f.cfg.JWKSFile, f.cfg.Issuer, f.cfg.Audience, f.cfg.Require)}
}

func (f *jwtFilter) Request(r *filter.Request) filter.Verdict {
	// r.Time is when the request began, so a reload ends no stream just because its token has expired since.
	text := credentials(r, "bearer ")
	token, err := f.check(taskOf(r), text, r.Time)
	if errors.Is(err, errNoKeys) {
		return filter.Verdict{Status: http.StatusServiceUnavailable, Detail: err.Error(), RetryAfter: minFetchInterval}
	}
	if err != nil {
		return refuseToken(r, err.Error())
	}
	if token.unmet != "" {
		r.Reply = append(r.Reply, insufficientScope)
		return filter.Refuse(http.StatusForbidden, token.unmet)
	}
	stateOf(r).set(signedSlot, text[:bytes.LastIndexByte(text, '.')])
	for i, header := range f.headers {
		// Add would trim the value, and " root" is not "root".
		if value := token.claims[i]; len(value) > 0 && len(wire.Trim(value)) == len(value) {
			r.Forward.Add(header, value)
		}
	}
	if len(f.claims) > len(f.headers) {
		stateOf(r).set(claimSlot(f.claims[len(f.headers)]), token.claims[len(f.headers)])
	}
	// Without a subject, all holders of such tokens would count as one user.
	if len(token.subject) > 0 {
		addIdentity(r, "jwt", f.issuer, token.subject)
	}
	return filter.Admit()
}

func (f *jwtFilter) keys() *keyList {
	if f.urlKeys != nil {
		return f.urlKeys.keys.Load()
	}
	return f.fileKeys
}

func (f *jwtFilter) check(t *task.Task, text []byte, now time.Time) (token *verified, err error) {
	if len(text) == 0 {
		return nil, errNoToken
	}
	key := verifiedKey{credential: sha256.Sum256(text), rules: f.rules}
	if keys := f.keys(); keys != nil {
		key.keys = keys.digest
		token = f.cache.get(&key)
	}
	if token == nil {
		t.Leave()
		token, key.keys, err = f.verify(string(text))
		if err != nil {
			return nil, err
		}
		f.cache.put(&key, token)
	}
	switch {
	case !now.Before(token.expiry.Add(clockSkew)):
		return nil, errExpired
	case now.Before(token.notBefore.Add(-clockSkew)):
		return nil, errEarly
	}
	return token, nil
}

// verify checks all but the times, and says by which list of keys.
func (f *jwtFilter) verify(text string) (token *verified, byKeys digest, err error) {
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if err != nil || !isCanonical(text) {
		return nil, byKeys, errNotJWT
	}
	kind, _ := signed.Signatures[0].Header.ExtraHeaders[jose.HeaderType].(string)
	if slices.Contains(otherKinds, strings.TrimPrefix(strings.ToLower(kind), "application/")) {
		return nil, byKeys, errOtherKind
	}
	keys := f.keys()
	payload, err := keys.verify(signed)
	if f.urlKeys != nil && err != nil { // a new key may have an old id
		f.urlKeys.refresh()
		if newer := f.keys(); newer != keys {
			keys = newer
			payload, err = keys.verify(signed)
		}
		if errors.Is(err, errNewKey) && f.urlKeys.issuerIsAway() {
			err = errNoKeys // the token may be good, and a 401 would have its client throw it away
		}
	}
	if err != nil {
		return nil, byKeys, err
	}
	token, err = f.readClaims(payload)
	return token, keys.digest, err
}

// isCanonical reports whether the spare bits of a token's base64 are zero. go-jose ignores
// them, so one token would have many spellings, and a rate limit for each.
func isCanonical(text string) bool {
	for part := range strings.SplitSeq(text, ".") {
		if _, err := base64.RawURLEncoding.Strict().DecodeString(part); err != nil {
			return false
		}
	}
	return true
}

// readClaims uses go-jose's JSON, which refuses a repeated name and minds letter case.
func (f *jwtFilter) readClaims(payload []byte) (*verified, error) {
	var (
		all               claimSet
		issuer            string
		audience          jwt.Audience
		expiry, notBefore *jwt.NumericDate
		subject           subjectClaim
	)
	if json.Unmarshal(payload, &all) != nil {
		return nil, errNotJWT
	}
	audienceName := "aud"
	if _, named := all[audienceName]; !named {
		audienceName = "client_id" // as in Cognito's access tokens
	}
	err := cmp.Or(all.read("iss", &issuer), all.read(audienceName, &audience), all.read("exp", &expiry), all.read("nbf", &notBefore), all.read("sub", &subject))
	switch {
	case err != nil:
		return nil, err
	case issuer != f.cfg.Issuer:
		return nil, errIssuer
	case !audience.Contains(f.cfg.Audience):
		return nil, errAudience
	case expiry == nil:
		return nil, errNoExpiry
	case all.reportsEvent():
		return nil, errOtherKind
	}
	token := &verified{notBefore: notBefore.Time(), expiry: expiry.Time(), subject: subject}
	for _, name := range f.claims {
		token.claims = append(token.claims, claimText(all.find(name)))
	}
	for _, name := range slices.Sorted(maps.Keys(f.cfg.Require)) {
		if token.unmet == "" && !claimHolds(all.find(name), f.cfg.Require[name]) {
			token.unmet = "the token's " + name + " does not allow this"
		}
	}
	return token, nil
}

// warnings names the keys of a jwks_file that were passed over.
func (f *jwtFilter) warnings() (warnings []config.Warning) {
	if f.fileKeys == nil {
		return nil
	}
	for _, cause := range f.fileKeys.unusable {
		warnings = append(warnings, config.Warning{Key: "jwt.jwks_file", Cause: cause})
	}
	return warnings
}
