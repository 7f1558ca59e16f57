package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
)

const (
	nginxPrefix = "nginx.ingress.kubernetes.io/"
	// maxSize and maxDuration are the most that gw takes, and stand for no limit.
	maxSize     = config.Size(1 << 50)
	maxDuration = 365 * 24 * time.Hour
)

// readIngress reads an Ingress's annotations. A value with a fault is reported
// and ignored, unless it is that of a guard.
func (t *translator) readIngress(object *networkingv1.Ingress) *ingress {
	in := &ingress{Ingress: object, template: route{from: &source{kind: "Ingress", object: object}}}
	r, a := &in.template, annotationsOf(in.template.from, nginxPrefix)
	asksService := a.unread["auth-url"] != ""
	t.applyNginxGuards(in, a)
	if asksService { // also if that has a fault, or auth-signin would be reported as unknown
		cmp.Or(r.ForwardAuth, new(config.ForwardAuth)).SignIn = readSignInURL(a)
	}

	in.useRegex, in.rewriteTarget, in.appRoot = a.flag("use-regex", false), a.text("rewrite-target"), read(a, "app-root", "", parseAppRoot)
	in.hasRoot = map[string]bool{}
	in.sslRedirect, in.forceSSL = a.flag("ssl-redirect", true), a.flag("force-ssl-redirect", false)
	in.canary = readCanary(a)
	r.MaxRequestBytes = read(a, "proxy-body-size", 0, parseSize)
	r.RewriteHost = read(a, "upstream-vhost", "", withoutVariables)
	r.RateLimit, r.CORS = readRateLimit(a), readCORS(a)
	r.Redirect = readRedirect(a)
	in.pool = readPoolOptions(a)
	in.aliases = read(a, "server-alias", nil, listOf(parseAlias))
	if prefix := read(a, "x-forwarded-prefix", "", withoutVariables); prefix != "" {
		in.edits = append(in.edits, headerEdit{name: "X-Forwarded-Prefix", value: prefix})
	}
	if in.canary == nil {
		r.Mirror = read(a, "mirror-target", nil, func(target string) (*config.Mirror, error) { return t.readMirror(r.from, target, a) })
	}
	if r.Redirect != nil {
		r.RewriteHost, in.rewriteTarget = "", ""
	}
	t.reportRest(r.from, a)
	t.applyOwnAnnotations(r, &in.pool.Pool)
	if r.Redirect == nil && r.Signal == nil {
		r.RequestHeaders = nginxHeaders
	}
	if r.Redirect != nil || r.Signal != nil || r.Respond != nil {
		r.Mirror = nil
	}
	t.reportClosed(r.from, r.fault) // also if none of its paths becomes a route
	return in
}

// nginxHeaders are as in ingress-nginx. A CGI program would take a client's Proxy header for its HTTP_PROXY.
var nginxHeaders = config.HeaderRules{Template: map[string]string{"X-Real-IP": "{client_ip}"}, Remove: []string{"Proxy"}}

func parseAppRoot(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || text == "/" {
		return "", fmt.Errorf("%q is not a path below /", text)
	}
	return withoutVariables(text)
}

func withoutVariables(text string) (string, error) {
	if strings.ContainsAny(text, "${}") {
		return "", errors.New("gw has no variables of nginx")
	}
	return text, nil
}

var sizeSyntax = regexp.MustCompile(`^(\d{1,15})([kmg]?)$`)

// parseSize reads a size of nginx, in which 0 is no limit.
func parseSize(text string) (config.Size, error) {
	parts := sizeSyntax.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size such as 8m", text)
	}
	n, _ := strconv.ParseInt(parts[1], 10, 64)
	unit := map[string]config.Size{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}[parts[2]]
	if n == 0 || config.Size(n) > maxSize/unit {
		return maxSize, nil
	}
	return config.Size(n) * unit, nil
}

func parseSeconds(text string) (time.Duration, error) {
	n, err := parseNumber(strings.TrimSuffix(text, "s"))
	return min(time.Duration(n)*time.Second, maxDuration), err
}

// oneOf makes a parser that takes the keys of choices, in any letter case.
func oneOf(choices map[string]string) func(string) (string, error) {
	return func(text string) (string, error) {
		if value, ok := choices[strings.ToLower(text)]; ok {
			return value, nil
		}
		return "", fmt.Errorf("gw has no counterpart for %q", text)
	}
}

var (
	parseProtocol = oneOf(map[string]string{"http": "http", "auto_http": "http", "https": "https", "grpc": "h2c", "grpcs": "https"})
	parseBalance  = oneOf(map[string]string{"round_robin": "round_robin", "ewma": "p2c"})
	parseAffinity = oneOf(map[string]string{"cookie": "cookie"})
	parseSameSite = oneOf(map[string]string{"lax": "lax", "strict": "strict", "none": "none"})
)

func readPoolOptions(a *annotations) (o poolOptions) {
	o.scheme = read(a, "backend-protocol", "", parseProtocol)
	o.Transport.Connect = read(a, "proxy-connect-timeout", 0, parseSeconds)
	o.Transport.Call = max(read(a, "proxy-read-timeout", 0, parseSeconds), read(a, "proxy-send-timeout", 0, parseSeconds))
	o.Transport.Silence = o.Transport.Call
	o.Retry.Attempts = a.number("proxy-next-upstream-tries", 0)
	o.Balance = read(a, "load-balance", "", parseBalance)
	if key := read(a, "upstream-hash-by", nil, parseHashKey); key != nil {
		o.Balance, o.Hash = "hash", *key
	}
	if read(a, "affinity", "", parseAffinity) != "" {
		o.Affinity = readCookie(a)
	}
	o.byClusterIP = a.flag("service-upstream", false)
	return o
}

func readCookie(a *annotations) *config.Affinity {
	return &config.Affinity{
		Cookie: a.text("session-cookie-name"), Path: a.text("session-cookie-path"), Domain: a.text("session-cookie-domain"),
		SameSite: read(a, "session-cookie-samesite", "", parseSameSite), Secure: a.flag("session-cookie-secure", false),
		// Browsers go by Max-Age where a cookie has both.
		MaxAge: read(a, "session-cookie-max-age", read(a, "session-cookie-expires", 0, parseSeconds), parseSeconds),
	}
}

// readMirror takes a URL that keeps the request's path, as ingress-nginx's manual writes it.
func (t *translator) readMirror(from *source, target string, a *annotations) (*config.Mirror, error) {
	host, withBody := read(a, "mirror-host", "", withoutVariables), a.text("mirror-request-body") != "off"
	origin, keepsPath := strings.CutSuffix(target, "$request_uri")
	u, isURL := netaddr.ParseHTTPURL(strings.TrimSuffix(origin, "/"))
	switch {
	case !keepsPath || !isURL || u.User != nil || u.RequestURI() != "/" || strings.Contains(origin, "$"):
		return nil, errors.New("must be a scheme and a host, and then $request_uri")
	case !withBody:
		return nil, errors.New("gw sends no copy without its body, as mirror-request-body asks")
	}
	pool, err := t.poolOfURL(from, u, t.servicePool, nil)
	return &config.Mirror{Pool: pool, Host: cmp.Or(host, u.Hostname())}, err
}

func parseAlias(text string) (string, error) {
	host := strings.ToLower(text)
	if !isServerName(host) || len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
		return "", fmt.Errorf("%q is not a host name, or such as *.example.com", text)
	}
	return host, nil
}

var hashVariable = regexp.MustCompile(`^\$(?:(?:binary_)?remote_addr|http_(\w+)|cookie_(\w+))$`)

func parseHashKey(text string) (*config.Key, error) {
	parts := hashVariable.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("gw can hash $remote_addr, $http_NAME or $cookie_NAME")
	}
	return &config.Key{Header: strings.ReplaceAll(parts[1], "_", "-"), Cookie: parts[2]}, nil
}

func readRateLimit(a *annotations) *config.RateLimit {
	perSecond, perMinute := a.number("limit-rps", 0), a.number("limit-rpm", 0)
	if perSecond == 0 && perMinute == 0 {
		return nil
	}
	multiplier := max(a.number("limit-burst-multiplier", 5), 1)
	burst := func(requests int) int { return min(requests*multiplier, 1e9) }
	if perSecond == 0 {
		return &config.RateLimit{Requests: perMinute, Per: time.Minute, Burst: burst(perMinute)}
	}
	limit := &config.RateLimit{Requests: perSecond, Per: time.Second, Burst: burst(perSecond)}
	if perMinute > 0 {
		limit.Also = &config.Rate{Requests: perMinute, Per: time.Minute, Burst: burst(perMinute)}
	}
	return limit
}

func readCORS(a *annotations) *config.CORS {
	if !a.flag("enable-cors", false) {
		return nil
	}
	c := &config.CORS{
		Origins: splitList(cmp.Or(a.text("cors-allow-origin"), "*")),
		Methods: splitList(cmp.Or(a.text("cors-allow-methods"), "GET,PUT,POST,DELETE,PATCH,OPTIONS")),
		Headers: splitList(cmp.Or(a.text("cors-allow-headers"), "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization")),
		Expose:  splitList(a.text("cors-expose-headers")),
		MaxAge:  read(a, "cors-max-age", 480*time.Hour, parseSeconds),
	}
	// Browsers send no credentials to "*".
	c.Credentials = a.flag("cors-allow-credentials", true) && !slices.Contains(c.Origins, "*")
	if slices.Contains(c.Headers, "*") {
		c.Headers = nil
	}
	if slices.Contains(c.Methods, "*") {
		c.Methods = nil
	}
	c.Origins = slices.DeleteFunc(c.Origins, func(origin string) bool {
		isPattern := origin != "*" && strings.Contains(origin, "*")
		if isPattern {
			a.fail("cors-allow-origin", fmt.Errorf("gw has no patterns such as %s; list each site", origin))
		}
		return isPattern
	})
	if len(c.Origins) == 0 {
		return nil
	}
	return c
}

func readRedirect(a *annotations) *config.Redirect {
	if to := read(a, "temporal-redirect", "", urlTemplate); to != "" {
		return &config.Redirect{To: to, Status: a.number("temporal-redirect-code", http.StatusFound)}
	}
	if to := read(a, "permanent-redirect", "", urlTemplate); to != "" {
		return &config.Redirect{To: to, Status: a.number("permanent-redirect-code", http.StatusMovedPermanently)}
	}
	return nil
}
