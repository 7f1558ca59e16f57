package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/template"
)

func (v *validator) rewrites(key string, r *Route) {
	groups := template.Groups(r.PathRegex)
	v.authority(key+".rewrite_host", r.RewriteHost)
	v.headerEdits(key, r.RequestHeaders, r.ResponseHeaders, groups)
	v.templateCopies(key, r, groups)
	if !r.forwards() {
		unused(v, key, *r, "on a route that proxies no command to a pool or split", "replace_prefix", "rewrite_path", "rewrite_location")
		return
	}
	if r.ReplacePrefix != "" {
		v.path(key+".replace_prefix", r.ReplacePrefix)
		unused(v, key, *r, "with replace_prefix", "strip_prefix")
	}
	if r.RewritePath == "" {
		return
	}
	unused(v, key, *r, "with rewrite_path", "strip_prefix", "replace_prefix")
	if !strings.HasPrefix(r.RewritePath, "/") && !strings.HasPrefix(r.RewritePath, "{path}") {
		v.fail(key+".rewrite_path", "must start with / or {path}")
	} else if example, ok := v.urlTemplate(key+".rewrite_path", r.RewritePath, groups); ok && v.target(key+".rewrite_path", example) {
		path, _, _ := strings.Cut(example, "?")
		v.path(key+".rewrite_path", strings.ReplaceAll(path, "//x", "/x")) // a value may bring its own slash
	}
}

// maxTemplateCopies keeps one request from growing to many times its size, which no budget counts.
const maxTemplateCopies = 32

// templateCopies counts the values in a route's templates that are as long as a client likes.
func (v *validator) templateCopies(key string, r *Route, groups []string) {
	copies := 0
	count := func(text string) {
		parts, _ := template.Parse(text, groups) // its own key reports a fault
		for _, part := range parts {
			if part.Kind != template.Literal && part.Kind != template.ClientIP && part.Kind != template.Scheme {
				copies++
			}
		}
	}
	countAll := func(all ...map[string]string) {
		for _, templates := range all {
			for _, text := range templates {
				count(text)
			}
		}
	}
	count(r.RewritePath)
	countAll(r.RequestHeaders.Template, r.ResponseHeaders.Template)
	for _, share := range r.Split {
		countAll(share.RequestHeaders.Template, share.ResponseHeaders.Template)
	}
	if r.Redirect != nil {
		count(r.Redirect.To)
	}
	if r.ClientCert != nil {
		count(r.ClientCert.Redirect)
	}
	if auth := r.ForwardAuth; auth != nil {
		count(auth.Host)
		count(auth.SignIn)
		countAll(auth.Headers)
	}
	if copies > maxTemplateCopies {
		v.fail(key, "its templates copy %d values from the request, and may copy %d", copies, maxTemplateCopies)
	}
}

func (v *validator) headerEdits(key string, request, response HeaderRules, groups []string) {
	v.headerRules(key+".request_headers", request, "use rewrite_host")
	v.headerRules(key+".response_headers", response, "a response has none")
	v.headerTemplates(key+".request_headers", request, groups)
	v.headerTemplates(key+".response_headers", response, groups)
}

func (v *validator) headerTemplates(key string, rules HeaderRules, groups []string) {
	for _, name := range slices.Sorted(maps.Keys(rules.Template)) {
		at := key + ".template." + name
		if _, err := template.Parse(rules.Template[name], groups); err != nil {
			v.fail(at, "%v", err)
		}
		for other := range rules.Set {
			if strings.EqualFold(name, other) {
				v.fail(at, "is under set too; keep one of them")
			}
		}
	}
}

// urlTemplate returns a URL that the template could give.
func (v *validator) urlTemplate(key, text string, groups []string) (example string, ok bool) {
	parsed, err := template.ParseURL(text, groups)
	if err != nil {
		v.fail(key, "%v", err)
	}
	return parsed.Example(), err == nil
}

func (v *validator) redirectTo(key string, r *Route) {
	unused(v, key, *r.Redirect, "with to, which gives the whole URL", "scheme", "host", "path")
	v.redirectURL(key+".to", r.Redirect.To, template.Groups(r.PathRegex))
}

func (v *validator) redirectURL(key, url string, groups []string) {
	example, ok := v.urlTemplate(key, url, groups)
	if !ok {
		return
	}
	example = strings.Replace(example, "#", "?", 1) // a fragment has the characters of a query
	if strings.HasPrefix(url, "//") {
		v.fail(key, "needs a scheme before //, such as https: or {scheme}:")
	} else if !strings.HasPrefix(example, "/") {
		_, authority, target, _ := netaddr.CutURL(example)
		if authority == "" {
			v.fail(key, "needs a host after the scheme")
		}
		v.authority(key, authority)
		example = "/" + target
	}
	v.target(key, example)
}
