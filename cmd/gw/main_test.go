package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/gw/gw/internal/gwtest"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func TestFlagsStay(t *testing.T) {
	var got strings.Builder
	for _, command := range newParser().Commands() {
		fmt.Fprintln(&got, command.Name())
		for _, arg := range strings.Fields(command.Use)[1:] {
			fmt.Fprintln(&got, command.Name(), arg)
		}
		command.Flags().VisitAll(func(f *pflag.Flag) {
			text := "--" + f.Name
			if f.Shorthand != "" {
				text = "-" + f.Shorthand + ", " + text
			}
			if f.NoOptDefVal == "" {
				text += "=" + f.Value.Type() + " " + strings.Trim(f.Value.String(), "[]")
			}
			fmt.Fprintln(&got, command.Name(), strings.TrimSpace(text))
		})
	}
	const path = "testdata/flags.golden"
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(path); got.String() != string(want) {
		t.Errorf("the command line differs from %s; if it only gained, run go test -update. It is now:\n%s", path, &got)
	}
}

func TestCheck(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.config("pools:\n  app:\n    endpionts: [a:1]\nroutes:\n- pool: ap"))
	s.expect("check", 1, `gw.yaml:5: pools.app.endpionts: unknown key; did you mean "endpoints"?`, "gw.yaml:7: routes[0].pool: ")
	s.expect("run", 1, "gw.yaml:5: ")
	s.write("gw.yaml", s.config("routes:\n- respond: {}\n  bearer:\n    file: missing"))
	s.expect("check", 1, "gw.yaml:5: routes[0].bearer: ")

	busy := listen(t) // check opens no socket
	defer busy.Close()
	s.public, s.env = busy.Addr().String(), []string{"TOKEN=hunter2"}
	s.write("etc/gw.yaml", s.config("pools: {app: {endpoints: [a:1]}}\nroutes: [{pool: app, request_headers: {set: {Token: '${TOKEN}'}}}]"))
	s.expect("check -c etc/gw.yaml", 0, "etc/gw.yaml: ok")
	if out := s.expect("check -c etc/gw.yaml --print", 0, "call: 2m", "Token: "); strings.Contains(out, "hunter2") {
		t.Errorf("a secret is shown:\n%s", out)
	}
}

func TestRouteNamesTheMatch(t *testing.T) {
	s := newSite(t)
	s.write("gw.yaml", s.config("routes: [{name: usual, respond: {}}, {name: canary, headers: {X-Try: 'a,b'}, respond: {}}]"))
	s.expect("route get http://a.test/ -H X-Try:a,b", 0, "canary")
	s.expect("route GET http://a.test/ -H nonsense", 1, "'Name: value'")
}

func TestMisuseGetsItsCause(t *testing.T) {
	s := newSite(t)
	s.expect("run", 1, "no gw.yaml here", "--upstream")
	s.expect("check -c nope.yaml", 1, "nope.yaml: no such file")
	s.expect("run --upstream 9001", 1, "--upstream: 9001 is not a host")
	s.expect("run --upstream a:1 -c gw.yaml", 2, "--config")
	s.expect("run --listen :1", 2, "--listen goes with --upstream")
	s.expect("check gw.yaml", 2, "gw check -c FILE")
	s.expect("replay", 2, "See gw replay --help")
	s.expect("replay . --to http://127.0.0.1:1/", 1, "is a folder")
	s.expect("route http://a.test/", 2, "a method and then a URL")
	s.expect("route http://a.test/ GET", 2, "a method and then a URL")
	s.expect("run --upstrem a:1", 2, `did you mean "--upstream"`, "See gw run --help")
	s.expect("run --pid-file --watch", 2, "--pid-file needs a value")
	s.expect("reload", 2, "<pid>")
	s.expect("reload 1 --timeout soon", 2, "--timeout")
	s.expect("completion csh", 2, "bash, zsh or fish")
	s.expect("chek", 2, `did you mean "check"`)
}

func TestMisuseShowsNoHeader(t *testing.T) {
	s := newSite(t)
	for _, args := range []string{
		"rout GET http://a.test/ -HToken:hunter2", "status -HToken:hunter2", "replay f -vHToken:hunter2", "replay f -header=Token:hunter2",
		"replay f ---header=Token:hunter2", "replay f --haeder=Token:hunter2", "replay f --to -H Token:hunter2", "replay f --to u -H Token: hunter2",
	} {
		if out := s.expect(args, 2); strings.Contains(out, "hunter2") {
			t.Errorf("gw %s: %s", args, out)
		}
	}
}

func TestListsTakeCommasAndRepeats(t *testing.T) {
	var c runCommand
	gwtest.Must(t, newCommandLine(&c).ParseFlags([]string{"--upstream", "a,b,", "--upstream=c\nd"}))
	gwtest.Equal(t, "the endpoints", c.Upstream, []string{"a", "b", "c\nd"})
}

func TestSmallCommands(t *testing.T) {
	s := newSite(t)
	s.expect("", 0, "demo")
	s.expect("help run", 0, "--watch")
	s.expect("version", 0, "gw v9.8.7 go")
	s.expect("--version", 0, "gw v9.8.7 go")
	if !json.Valid([]byte(s.expect("schema", 0, `"max_batch"`))) {
		t.Error("the schema is not JSON")
	}
	s.expect("completion bash", 0, "complete -C gw gw")
}

func TestCompletion(t *testing.T) {
	s := newSite(t)
	s.write("etc/gw.yaml", "")
	for line, want := range map[string]string{
		"gw re":                  "reload replay",
		"gw run --wa":            "--watch",
		"gw run -c et":           "etc/ etc/gw.yaml",
		"gw check --config=etc/": "etc/gw.yaml",
		"gw replay etc/":         "etc/gw.yaml",
		"gw run --listen ":       "",
		"gw completion ":         "bash fish zsh",
		"gw nonsense --x ":       "",
	} {
		s.env = []string{"COMP_LINE=" + line}
		gwtest.Equal(t, line, strings.Join(strings.Fields(s.expect("", 0)), " "), want)
	}
	s.env = []string{"COMP_LINE=gw ch --print", "COMP_POINT=5"}
	s.expect("", 0, "check\n")
}

func TestStatusTakesNoPortForAHost(t *testing.T) {
	newSite(t).expect("status --admin 9901", 2, "127.0.0.1:9901")
}

func TestBusyPortNamesItsFlag(t *testing.T) {
	s := newSite(t)
	busy := listen(t)
	defer busy.Close()
	taken := busy.Addr().String()
	s.write("gw.yaml", s.config("routes: [{respond: {}}]"))
	s.expect("run --admin "+taken, 1, "gw: --admin: ", "already in use")
	s.expect("demo --listen 127.0.0.1:0 --admin "+taken, 1, "gw: --admin: ", "already in use")
	s.expect("demo --admin 127.0.0.1:0 --listen "+taken, 1, "gw: --listen: ", "already in use")
}

// One call of a method by its name, as text/template makes, keeps every method in the program.
func TestLinkerDropsUnusedMethods(t *testing.T) {
	program, err := os.ReadFile(binary)
	gwtest.Must(t, err)
	gwtest.Equal(t, "whether the S3 client is there", bytes.Contains(program, []byte("minio-go/v7.(*Client).")), true)
	gwtest.Equal(t, "whether an unused method is", bytes.Contains(program, []byte("minio-go/v7.(*Client).SetBucketLifecycle")), false)
}
