package rewrite

import (
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/gw/gw/config"
)

var (
	grantsLifetime   = regexp.MustCompile(`(?i)(max-age|s-maxage)\s*=\s*"?0*[1-9]|immutable`)
	restrictsCaching = regexp.MustCompile(`(?i)private|no-store|no-cache`)
)

// lasts reports whether a response may have the lifetime that its route sets. An error
// or a temporary redirect may not: a file that is missing in a deploy would be so for a year.
func lasts(status int, route *config.Route) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusNotModified, http.StatusPermanentRedirect:
		return true
	}
	return status < http.StatusMultipleChoices || route.Respond != nil && route.Respond.Status == status || route.Redirect != nil && route.Redirect.Status == status
}

// withoutLifetimes returns the rules for a response that does not last, and whether they differ.
func withoutLifetimes(rules config.HeaderRules) (config.HeaderRules, bool) {
	differs := false
	for _, values := range []*map[string]string{&rules.Set, &rules.Add, &rules.Template} {
		*values = maps.Clone(*values)
		for name, value := range *values {
			lower := strings.ToLower(name)
			controlsCaches := strings.HasSuffix(lower, "cache-control") || lower == "surrogate-control"
			_, notADate := http.ParseTime(value)
			if lower == "expires" && notADate == nil || controlsCaches && grantsLifetime.MatchString(value) {
				differs = true
				delete(*values, name)
				if restrictsCaching.MatchString(value) {
					(*values)[name] = "no-store"
				}
			}
		}
	}
	return rules, differs
}
