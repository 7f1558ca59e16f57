package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestFolderThatHoldsASecretIsAFault(t *testing.T) {
	const (
		signals = "state_dir: DIR/gw.state\npools: {a: {endpoints: [SINK]}}\nroutes: [{name: s, path: /s, pool: a, signal: {}}, "
		tokens  = "routes: [{path: /a, respond: {}, bearer: {file: DIR/conf/tokens}}, "
	)
	gwtest.Cases(t, map[string]struct{ yaml, fault string }{
		"the spool":         {signals + "{files: {dir: DIR}}]", "state_dir"},
		"tokens":            {tokens + "{files: {dir: DIR}}]", "bearer.file"},
		"a stripped prefix": {tokens + "{path: /static, strip_prefix: true, files: {dir: DIR}}]", "bearer.file"},
		"another subfolder": {tokens + "{path: /con, files: {dir: DIR}}]", ""},
		"a hidden file":     {"routes: [{files: {dir: DIR}, basic: {file: DIR/.htpasswd}}]", ""},
		"no state":          {"state_dir: DIR/gw.state\nroutes: [{files: {dir: DIR}}]", ""},
	}, func(t *testing.T, tc struct{ yaml, fault string }) {
		dir := site(t, map[string]string{"conf/tokens": "secret", ".htpasswd": annLine})
		g, _ := gwtest.Startf(t, "state_dir: %s/gw.state\nroutes: [{respond: {}}]", dir)
		err := g.ReloadYAML(strings.NewReplacer("DIR", dir, "SINK", gwtest.Upstream(t, gwtest.Echo)).Replace(tc.yaml))
		if tc.fault == "" {
			gwtest.Must(t, err)
			return
		}
		gwtest.Contains(t, fmt.Sprint(err), "files.dir", tc.fault, "could download")
	})
}
