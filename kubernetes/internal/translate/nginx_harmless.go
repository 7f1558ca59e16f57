package translate

import (
	"regexp"
	"strings"
)

var (
	// tuningName matches the annotations of ingress-nginx that tune its buffers, connections and logs, or that it has dropped itself.
	tuningName = regexp.MustCompile(`^(proxy-(request-)?buffer|proxy-busy-buffers-size$|proxy-max-temp-file-size$|client-body-buffer-size$|` +
		`proxy-http-version$|proxy-next-upstream|connection-proxy-header$|http2-push-preload$|ssl-prefer-server-ciphers$|` +
		`enable-(access|rewrite)-log$|(enable-)?open(telemetry|tracing)|(enable-)?influxdb|affinity-mode$|` +
		`auth-(realm$|always-set-cookie$|cache-|keepalive)|secure-backends$|add-base-url$)`)
	// dependentName matches those that are left unread only where the one that they refine is absent.
	dependentName = regexp.MustCompile(`^(cors-|canary-(by-(header|header-value|cookie)|weight|weight-total)$|session-cookie-|mirror-(host|request-body)$|limit-burst-multiplier$|(permanent|temporal)-redirect-code$)`)
)

// effectOfIgnoring judges an annotation that nothing has read.
func effectOfIgnoring(prefix, name, value string) Effect {
	isOff := value == "" || strings.EqualFold(value, "false") || strings.EqualFold(value, "off")
	if prefix == nginxPrefix && (isOff || tuningName.MatchString(name) || dependentName.MatchString(name)) {
		return Harmless
	}
	return Breaks
}
