package config

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"testing"
)

func TestRegexStepsFollowTheProgram(t *testing.T) {
	for _, expression := range []string{`^/users/(?P<id>\d+)$`, `[a-z]{1,1000}`, `((ab|cd){3,30}e){20}`, `(?i)\.(png|jpe?g|gif)$`, `x{500,}`} {
		parsed, err := syntax.Parse(expression, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		program, _ := syntax.Compile(parsed.Simplify())
		if got, want := regexSteps(parsed), len(program.Inst); got < want/2 || got > 2*want {
			t.Errorf("%s: %d steps, and the program has %d", expression, got, want)
		}
	}
}

func TestExpressionsAreBoundedTogether(t *testing.T) {
	var v validator
	for i := range 1001 {
		v.pathRegex(fmt.Sprint(i), "[a-z]{0,1000}")
	}
	if len(v.faults) != 1 || v.faults[0].Key != "1000" || !strings.Contains(v.faults[0].Cause, "together") {
		t.Errorf("got %v", v.faults)
	}
}
