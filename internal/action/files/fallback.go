package files

import (
	"errors"
	"net/http"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// filesFirst responds with a file if the request names one, and leaves every other request to a pool.
type filesFirst struct {
	action.Action // that sends the command
	files         *filesAction
}

// Wrap returns inner for a route without `files.fallback_pool`.
func Wrap(b *action.Builder, r *action.Route, inner action.Action) action.Action {
	if r.Config.Files == nil || r.Config.Files.FallbackPool == "" {
		return inner
	}
	return &filesFirst{Action: inner, files: newFilesAction(b, r)}
}

func (a *filesFirst) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	name, ok := Name(a.files.rewrite.RewrittenTarget(x))
	if !ok || !onlyReads(x) || x.IsDuplex() {
		return a.Action.Act(x)
	}
	resp, end, err := a.files.serveName(x, name)
	if err == nil {
		return resp, end
	}
	// A private file must look like a missing one.
	if namesNoFile(err) || errors.Is(err, ErrPrivate) {
		x.Waited = true
		return a.Action.Act(x)
	}
	return a.files.serveFile(x, nil, err)
}

func (a *filesFirst) Describe(x *exchange.Exchange) string {
	if !onlyReads(x) {
		return a.Action.Describe(x)
	}
	return a.files.Describe(x) + "; with no such file, " + a.Action.Describe(x)
}

func onlyReads(x *exchange.Exchange) bool {
	return string(x.Req.Method) == http.MethodGet || x.Req.IsHead()
}

func namesNoFile(err error) bool { return errors.Is(err, ErrNoFile) || errors.Is(err, ErrIsFolder) }
