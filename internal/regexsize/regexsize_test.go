package regexsize

import (
	"regexp/syntax"
	"testing"
)

func TestStepsFollowTheProgram(t *testing.T) {
	for _, expression := range []string{`^/users/(?P<id>\d+)$`, `[a-z]{1,1000}`, `((ab|cd){3,30}e){20}`, `(?i)\.(png|jpe?g|gif)$`, `x{500,}`} {
		parsed, err := syntax.Parse(expression, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		program, _ := syntax.Compile(parsed.Simplify())
		if got, want := Steps(parsed), len(program.Inst); got < want/2 || got > 2*want {
			t.Errorf("%s: %d steps, and the program has %d", expression, got, want)
		}
	}
}
