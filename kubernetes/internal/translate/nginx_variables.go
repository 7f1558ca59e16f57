package translate

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// variableOrBrace finds $name, ${name}, and the braces that a template of gw writes twice.
	variableOrBrace = regexp.MustCompile(`\$\{\w+\}|\$\w*|[{}]`)
	// templateOfVariable has those of nginx that stand for the same in any place.
	templateOfVariable = map[string]string{
		"host": "{host}", "server_name": "{host}", "http_host": "{header.Host}", "best_http_host": "{header.Host}",
		"scheme": "{scheme}", "pass_access_scheme": "{scheme}", "request_method": "{method}", "remote_addr": "{client_ip}",
		"uri": "{path}", "args": "{query}", "query_string": "{query}", "request_id": "{request_id}", "req_id": "{request_id}",
	}
)

// headerTemplate turns a header's value with nginx's variables into a template of gw.
func headerTemplate(text string) (string, error) { return toTemplate(text, false) }

// urlTemplate does so for a URL. In a parameter, gw escapes each value.
func urlTemplate(text string) (string, error) {
	return toTemplate(strings.ReplaceAll(text, "$is_args$args", "?$args"), true)
}

func toTemplate(text string, isURL bool) (template string, err error) {
	for {
		span := variableOrBrace.FindStringIndex(text)
		if span == nil {
			return template + text, nil
		}
		template += text[:span[0]]
		found := text[span[0]:span[1]]
		text = text[span[1]:]
		name := strings.ToLower(strings.Trim(found, "${}"))
		inQuery := isURL && strings.Contains(template, "?")
		header, isHeader := strings.CutPrefix(name, "http_")
		switch {
		case found[0] != '$':
			template += found + found
		case templateOfVariable[name] != "":
			template += templateOfVariable[name]
		case name == "request_uri" && isURL && !inQuery:
			template += "{path}?{query}"
		case name == "request_uri", name == "escaped_request_uri" && inQuery:
			template += "{path_and_query}"
		case isHeader && header != "":
			template += "{header." + strings.ReplaceAll(header, "_", "-") + "}"
		default:
			return "", fmt.Errorf("gw has no counterpart for the variable %s here", found)
		}
	}
}
