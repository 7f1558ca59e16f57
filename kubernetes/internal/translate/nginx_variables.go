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

func toTemplate(text string, isURL bool) (string, error) {
	var template strings.Builder
	inQuery, end := false, 0
	for _, span := range variableOrBrace.FindAllStringIndex(text, -1) {
		plain, found := text[end:span[0]], text[span[0]:span[1]]
		inQuery, end = inQuery || isURL && strings.Contains(plain, "?"), span[1]
		name := strings.ToLower(strings.Trim(found, "${}"))
		header, isHeader := strings.CutPrefix(name, "http_")
		switch {
		case found[0] != '$':
			found += found
		case templateOfVariable[name] != "":
			found = templateOfVariable[name]
		case name == "request_uri" && isURL && !inQuery:
			found, inQuery = "{path}?{query}", true
		case name == "request_uri", name == "escaped_request_uri" && inQuery:
			found = "{path_and_query}"
		case isHeader && header != "":
			found = "{header." + strings.ReplaceAll(header, "_", "-") + "}"
		default:
			return "", fmt.Errorf("gw has no counterpart for the variable %s here", found)
		}
		template.WriteString(plain + found)
	}
	return template.String() + text[end:], nil
}
