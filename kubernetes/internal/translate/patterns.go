package translate

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/gw/gw/internal/regexsize"
)

var (
	// A dot alone makes no pattern: in /v1.0 or /.well-known it is meant as a dot.
	patternSyntax = regexp.MustCompile(`[\\^$*+?()\[\]{}|]`)
	// segmentEnd is how a pattern says that its plain start is a whole segment.
	segmentEnd = regexp.MustCompile(`^(\$|\((\?:)?(/\|\$|\$\|/)\)([^?*{]|$))`)
	// quoted matches an escape or a class, in which no character has its usual meaning.
	quoted         = regexp.MustCompile(`\\.|\[(\\.|[^\]])+\]`)
	groupReference = regexp.MustCompile(`\$(\d|\{\d\})`)
)

var errNoPattern = errors.New("no RE2 pattern")

// maxPatternBytes is the most that gw takes.
const maxPatternBytes = 2048

// compilePattern spends nothing on one that gw would refuse for its size.
func compilePattern(pattern string) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	switch {
	case err != nil:
		return nil, errNoPattern
	case len(pattern) > maxPatternBytes, regexsize.Steps(tree) > regexsize.Max:
		return nil, errors.New("too large a pattern")
	}
	return regexp.Compile(pattern)
}

// matchAndRewrite reads the route's Path as ingress-nginx does under use-regex or rewrite-target.
func (r *route) matchAndRewrite(useRegex bool, target string) error {
	written, groups := r.Path, 0
	r.written, r.start = written, strings.ToLower(written)
	if target == written {
		target = "" // ingress-nginx does not rewrite then
	}
	useRegex = useRegex || target != ""
	// In ingress-nginx, another Ingress of the host can make a path a pattern. So a guard holds for both readings.
	if (useRegex || r.guarded()) && !r.Exact && patternSyntax.MatchString(written) {
		r.Path = plainPrefix(written)
		tree, err := syntax.Parse(written, syntax.Perl)
		if err != nil {
			return fmt.Errorf("the path %s is %w: %w", written, errNoPattern, err)
		}
		nameGroups(tree)
		r.PathRegex, groups = "(?i)^(?:"+tree.String()+")", tree.MaxCap()
		if !useRegex {
			r.PathRegex += "|^" + regexp.QuoteMeta(written)
		}
		r.start = plainStart(tree)
	}
	if strings.ContainsAny(groupReference.ReplaceAllString(target, ""), "${}?") {
		return fmt.Errorf("%srewrite-target: %q has more than a path and $1 to $9", nginxPrefix, target)
	}
	r.RewritePath = groupReference.ReplaceAllStringFunc(target, func(reference string) string {
		number, _ := strconv.Atoi(strings.Trim(reference, "${}"))
		if number == 0 || number > groups {
			return "" // as in nginx
		}
		return "{" + groupName(number) + "}"
	})
	if target != "" && !strings.HasPrefix(r.RewritePath, "/") {
		r.RewritePath = "/" + r.RewritePath
	}
	return nil
}

// plainStart returns the text, in lower case, that all matches begin with.
func plainStart(tree *syntax.Regexp) string { return strings.ToLower(literalPrefix(tree)) }

func literalPrefix(tree *syntax.Regexp) string {
	if regexsize.Steps(tree) > regexsize.Max {
		return ""
	}
	program, _ := syntax.Compile(tree.Simplify()) // it has no error to give
	start, _ := program.Prefix()
	return start
}

func groupName(number int) string { return "group" + strconv.Itoa(number) }

func nameGroups(tree *syntax.Regexp) {
	if tree.Op == syntax.OpCapture {
		tree.Name = groupName(tree.Cap)
	}
	for _, sub := range tree.Sub {
		nameGroups(sub)
	}
}

// plainPrefix returns whole segments that every match of a pattern begins with.
func plainPrefix(pattern string) string {
	if hasOuterChoice(pattern) {
		return "/"
	}
	end := strings.IndexAny(pattern, `\^$*+?()[]{}|.`)
	switch {
	case segmentEnd.MatchString(pattern[end:]):
		return pattern[:end]
	case end > 1 && strings.ContainsRune("*?{", rune(pattern[end])):
		end-- // the last character may be absent
	}
	return "/" + strings.Trim(pattern[:strings.LastIndexByte(pattern[:end], '/')+1], "/")
}

// hasOuterChoice reports whether a | stands outside all parentheses.
func hasOuterChoice(pattern string) bool {
	depth := 0
	for _, c := range quoted.ReplaceAllString(pattern, "") {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		case '|':
			if depth <= 0 {
				return true
			}
		}
	}
	return false
}

// repeatPatterns lets a long pattern win over a shorter plain path, as it does in
// ingress-nginx. gw looks at the longest plain prefix first, so the pattern is put there too.
func (t *translator) repeatPatterns(routes []*route) {
	patterns := map[scope][]*route{}
	for _, r := range routes {
		if r.PathRegex != "" {
			patterns[r.server()] = append(patterns[r.server()], r)
		}
	}
	type repeat struct {
		pattern *route
		path    string
	}
	done := map[repeat]bool{}
	for _, other := range routes {
		start := strings.ToLower(trimmed(other.Path)) + "/"
		for _, pattern := range patterns[other.server()] {
			at := repeat{pattern, trimmed(other.Path)}
			mayMatch := strings.HasPrefix(start, pattern.start) || strings.HasPrefix(pattern.start, start)
			isBelow := mayMatch && within(other.Path, pattern.Path) && at.path != trimmed(pattern.Path)
			isOthersExact := other.Exact && other.from.namespace() != pattern.from.namespace() // a rewrite outranks only its own
			if !isBelow || isOthersExact || other.Priority >= pattern.Priority || done[at] {
				continue
			}
			if t.isPastReserve(pattern.from.namespace()) {
				if pattern.guarded() {
					t.loseGuard(pattern.from, pattern.Host)
				}
				continue
			}
			done[at] = true
			repeated := *pattern
			repeated.Name, repeated.Path = other.Path+" by pattern", other.Path
			t.add(repeated)
		}
	}
}

// isExemptFrom keeps sign-in off ACME's challenges, and the guard of a pattern off the
// longer paths of its host, as in ingress-nginx. gw does the latter by itself for a plain guard.
func (r *route) isExemptFrom(guard *route, rewritten bool) bool {
	onlySignsIn := !guard.guardFault && guard.Allow == nil && guard.Deny == nil && guard.RateLimit == nil
	if r.isChallenge() && onlySignsIn {
		return true
	}
	isShorterPattern := guard.Host == r.Host && guard.PathRegex != "" && guard.from.kind == "Ingress" && len(guard.written) < len(r.written)
	keepsPath := !rewritten || r.RewritePath == "" && !r.rewritesByKey()
	if guard.from.kind == "Ingress" && guard.outranksPaths() {
		return guard.Host == r.Host && r.Exact && keepsPath
	}
	if keepsPath {
		return isShorterPattern
	}
	// The new path must be longer too, or it could lead to all that the pattern guards.
	newStart, _, _ := strings.Cut(r.RewritePath, "{")
	return isShorterPattern && len(newStart) > len(guard.written)
}

func trimmed(path string) string { return strings.TrimRight(path, "/") }

// within reports whether a path is prefix or lies below it.
func within(path, prefix string) bool {
	return strings.HasPrefix(trimmed(path)+"/", trimmed(prefix)+"/")
}
