package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
)

const (
	// maxLocations bounds the locations of one server-snippet, and its rewrites.
	maxLocations = 100
	// rankStep leaves room for the ranks of one route's variants.
	rankStep = 8
	// As in nginx, a pattern outranks each path that is not exact, and a rewrite comes before all.
	patternPriority = (exactLength - 1) << 12
	rewritePriority = (exactLength + 1) << 12
)

// location is a location or a rewrite of a server-snippet.
type location struct {
	// route has what it matches, and a location's response.
	route
	takes func(path string) bool
	// prefix is the text that all its matches begin with, unless it is exact.
	prefix string
	edits  []headerEdit
	// barsPatterns is set for the modifier ^~.
	barsPatterns bool
	// target is a rewrite's new path and query. goesOn says that later rewrites see it.
	target string
	goesOn bool
}

func (s *snippet) addLocation(next statement) error {
	if !next.hasBlock || len(next.args) == 0 || len(s.locations) == maxLocations {
		return next.unsupported(fmt.Sprintf(" without a path and a block, or more than %d times", maxLocations))
	}
	// nginx needs no space after = or ~.
	parts := locationSyntax.FindStringSubmatch(strings.Join(next.args, " "))
	modifier, match := parts[1], parts[2]
	l := &location{barsPatterns: modifier == "^~"}
	var err error
	switch {
	case modifier == "~", modifier == "~*":
		err = l.matchPattern(match, modifier == "~*")
		l.Priority = patternPriority + (maxLocations-len(s.locations))*rankStep
	case !strings.HasPrefix(match, "/"):
		err = errors.New("the path must begin with /")
	case modifier == "=":
		l.Path, l.Exact, l.Priority = match, true, priority(match, true, rankStep)
		l.takes = func(path string) bool { return path == match }
	default:
		err = l.matchPattern("^"+regexp.QuoteMeta(match), false)
		l.Priority = priority(match, false, rankStep)
	}
	l.Name, l.written = " location "+modifier+match, match
	if err = joinFaults(next.fault(err), l.readBlock(next.block)); err == nil {
		s.locations = append(s.locations, l)
	}
	return err
}

var locationSyntax = regexp.MustCompile(`(?s)^(=|\^~|~\*|~)? ?(.*)$`)

func (l *location) matchPattern(pattern string, anyCase bool) error {
	l.Path, l.PathRegex = "/", pattern
	if anyCase {
		l.PathRegex = "(?i)" + pattern
	}
	compiled, err := compilePattern(l.PathRegex)
	if err != nil || pattern == "" {
		return fmt.Errorf("%.200q is %w", pattern, cmp.Or(err, errNoPattern))
	}
	l.takes = compiled.MatchString
	if rest, anchored := strings.CutPrefix(pattern, "^"); anchored && !hasOuterChoice(pattern) {
		if tree, err := syntax.Parse(rest, syntax.Perl); err == nil {
			l.start = plainStart(tree)
			if !anyCase {
				l.prefix = literalPrefix(tree)
			}
		}
	}
	return nil
}

// readBlock sets the response. As in nginx, a return comes before any deny, and
// a location with neither finds no file: it does not lead to the Ingress's backend.
func (l *location) readBlock(block []statement) (faults error) {
	var headers snippet
	status, contentType := http.StatusNotFound, "text/html"
	faults = takeEach(block, func(next statement) (err error) {
		switch {
		case next.hasBlock:
			err = next.unsupported(" in a location")
		case next.name == "return" && l.Respond == nil && l.Redirect == nil:
			err = next.fault(l.readReturn(next.args))
		case next.name == "deny":
			status = http.StatusForbidden // those whom an allow admits would get 404
		case next.name == "default_type" && len(next.args) == 1:
			contentType = next.args[0]
		case next.name != "allow" && next.name != "return":
			err = headers.takeInLocation(next)
		}
		return err
	})
	l.edits = headers.edits
	switch {
	case l.Respond != nil && l.Respond.Body != "":
		l.Respond.ContentType = contentType
	case l.Respond == nil && l.Redirect == nil:
		l.Respond = &config.Respond{Status: status}
	}
	return faults
}

func (l *location) readReturn(args []string) (err error) {
	if len(args) == 1 && strings.Contains(args[0], "://") {
		args = []string{strconv.Itoa(http.StatusFound), args[0]}
	}
	args = append(slices.Clip(args), "", "")
	status, _ := strconv.Atoi(args[0])
	switch text := args[1]; {
	case status < 200 || status > 599 || args[2] != "":
		return errors.New("it takes a status from 200 to 599, and a URL or a text")
	case slices.Contains([]int{301, 302, 303, 307, 308}, status):
		l.Redirect = &config.Redirect{Status: status}
		l.Redirect.To, err = urlTemplate(text)
	case strings.Contains(text, "$"):
		return errors.New("gw has no variables in a body")
	case status == 444: // nginx closes the connection
		l.Respond = &config.Respond{Status: http.StatusForbidden}
	case status == http.StatusNoContent:
		l.Respond = &config.Respond{Status: status}
	default:
		l.Respond = &config.Respond{Status: status, Body: text}
	}
	return err
}

// addRewrite takes one to a fixed path, since only then is its backend known beforehand.
func (s *snippet) addRewrite(next statement) error {
	args := append(slices.Clip(next.args), "", "", "", "")
	pattern, target, flag := args[0], args[1], args[2]
	isFixed := strings.HasPrefix(target, "/") && !strings.ContainsAny(target, "${}") && !strings.HasSuffix(target, "?")
	if !isFixed || flag != "" && flag != "last" && flag != "break" || args[3] != "" || next.hasBlock || len(s.rewrites) == maxLocations {
		return next.unsupported(fmt.Sprintf(", but for up to %d that lead to a fixed path and do not redirect", maxLocations))
	}
	l := &location{target: target, goesOn: flag == ""}
	if err := l.matchPattern(pattern, false); err != nil {
		return next.fault(err)
	}
	l.Name, l.written, l.Priority = " rewrite "+pattern, pattern, rewritePriority+(maxLocations-len(s.rewrites))*rankStep
	s.rewrites = append(s.rewrites, l)
	return nil
}

// checkOrder finds what nginx decides in an order that no priority can stand for.
func (s *snippet) checkOrder() (faults error) {
	for i, l := range s.rewrites {
		path, _, _ := strings.Cut(l.target, "?")
		if l.goesOn && slices.ContainsFunc(s.rewrites[i+1:], func(later *location) bool { return later.takes(path) }) {
			faults = joinFaults(faults, statement{name: "rewrite"}.unsupported(" when a later one rewrites its result"))
		}
	}
	if slices.ContainsFunc(s.locations, func(l *location) bool { return l.barsPatterns }) && slices.ContainsFunc(s.locations, (*location).outranksPaths) {
		faults = joinFaults(faults, statement{name: "location"}.unsupported(" with ^~ beside one with ~"))
	}
	return faults
}

// outranksPaths reports whether r is a pattern or a rewrite of a server-snippet.
func (r *route) outranksPaths() bool {
	return r.PathRegex != "" && r.Priority >= patternPriority+rankStep
}

// priorityAmong returns its priority where the Ingresses' paths are patterns, or are not. Modifier ^~ comes before those.
func (l *location) priorityAmong(patterns bool) int {
	if l.barsPatterns && patterns {
		return patternPriority + min(len(l.written), 4*maxLocations)*rankStep
	}
	return l.Priority
}

// locationOf returns the one that takes a path from the best of the Ingresses' own, which may be nil.
func (s *snippet) locationOf(path string, rival *claim) (best *location) {
	if s == nil {
		return nil
	}
	toBeat := 0
	if rival != nil {
		toBeat = rival.match().Priority
	}
	for _, l := range s.locations {
		if own := l.priorityAmong(rival != nil && rival.isPattern()); own > toBeat && l.takes(path) {
			best, toBeat = l, own
		}
	}
	return best
}

// diverts reports whether a location or a rewrite keeps a path from a claim.
func (s *snippet) diverts(path string, c *claim) bool {
	return s != nil && (s.locationOf(path, c) != nil || slices.ContainsFunc(s.rewrites, func(l *location) bool { return l.takes(path) }))
}

// addLocations adds the routes of the server-snippet that an Ingress has for a host.
func (t *translator) addLocations(all *servers, in *ingress, host string) {
	s := in.serverSnippet
	if s.fault != nil {
		return // it closes the host's paths
	}
	if t.isPastReserve(in.Namespace) {
		t.loseGuard(in.template.from, host)
		return
	}
	hasPatterns := slices.ContainsFunc(all.claimsOf(serverOf(host, in.Namespace)), (*claim).isPattern)
	place := func(r route, match *location) route {
		r.from, r.Listeners, r.Host, r.written, r.start = in.template.from, bothListeners, host, match.written, match.start
		r.Name, r.Path, r.Exact, r.PathRegex, r.Priority = match.Name, match.Path, match.Exact, match.PathRegex, match.priorityAmong(hasPatterns)
		return r
	}
	addResponse := func(response, match *location) {
		r := place(response.route, match)
		r.editHeaders(slices.Concat(s.edits, response.edits))
		t.applyHostGuards(all, in, &r)
		t.add(r)
	}
	for _, l := range s.locations {
		addResponse(l, l)
	}
	notFound := &location{route: route{Route: config.Route{Respond: &config.Respond{Status: http.StatusNotFound}}}}
	for _, l := range s.rewrites {
		path, _, _ := strings.Cut(l.target, "?")
		c := all.winner(serverOf(host, in.Namespace), path, in.Namespace)
		if response := s.locationOf(path, c); response != nil || c == nil {
			addResponse(cmp.Or(response, notFound), l)
			continue
		}
		r, wantsTLS := t.routeOf(all, c, *c.match())
		r = place(r, l)
		if r.rewritesByKey() {
			r.fail(statement{name: "rewrite"}.unsupported(" when a route key rewrites its result"))
		}
		sent, err := c.rewrite(l.target)
		r.RewritePath = sent
		r.fail(err)
		t.addServed(c, r, wantsTLS)
	}
}
