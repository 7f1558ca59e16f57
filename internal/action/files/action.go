package files

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/statedir"
)

var allowGet = wire.Fields{wire.NewField("Allow", "GET, HEAD")}

// filesAction chooses the file of a request, and responds with it.
type filesAction struct {
	dir      string
	rewrite  *rewrite.Rules
	fallback []byte
	folder   *Folder // set when the config is put in force
}

// New returns the action of a route with `files`.
func New(b *action.Builder, r *action.Route) action.Action { return newFilesAction(b, r) }

func newFilesAction(b *action.Builder, r *action.Route) *filesAction {
	cfg := r.Config.Files
	a := &filesAction{dir: cfg.Dir, rewrite: r.Rewrite, fallback: []byte(cfg.Fallback)}
	if stat, err := os.Stat(cfg.Dir); err != nil {
		b.Faults.Add(r.Key+".files.dir", err)
	} else if !stat.IsDir() {
		b.Faults.Add(r.Key+".files.dir", errors.New(cfg.Dir+" is not a folder"))
	} else if cfg.Fallback != "" && !Has(cfg.Dir, cfg.Fallback) {
		b.Faults.Add(r.Key+".files.fallback", errors.New(cfg.Dir+" has no file "+cfg.Fallback))
	}
	private := privateFiles(b)
	lifecycle.Declare(b.Parts, lifecycle.Part[*Folder]{
		Name:   cfg.Dir,
		Open:   func() (*Folder, error) { return NewFolder(cfg.Dir, private()), nil },
		Update: func(f *Folder) { f.SetPrivate(private()) },
		Use:    func(f *Folder) { a.folder = f },
		Close:  (*Folder).Forget,
	})
	return a
}

func (a *filesAction) Traits() action.Traits { return action.Traits{} }

func (a *filesAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if !onlyReads(x) {
		x.Detail = "the route takes GET and HEAD only"
		return x.Problem(exchange.WrongMethod, http.StatusMethodNotAllowed, allowGet), exchange.WrongMethod
	}
	name, ok := Name(a.rewrite.RewrittenTarget(x))
	if !ok {
		return nil, exchange.NoFile
	}
	resp, end, err := a.serveName(x, name)
	switch {
	case err == nil:
		return resp, end
	case len(a.fallback) > 0 && namesNoFile(err):
		return a.serveFallback(x)
	}
	return a.serveFile(x, nil, err)
}

// serveName responds with the file of a name, or with a folder's index. An error is that of Folder.Find.
func (a *filesAction) serveName(x *exchange.Exchange, name []byte) (*wire.Response, exchange.Outcome, error) {
	x.Task.Leave()
	file, err := a.folder.Find(name)
	if errors.Is(err, ErrIsFolder) {
		if resp, end := x.Phases.AdmitAt(a.rewrite.IndexPath(x)); end != exchange.Undecided {
			return resp, end, nil
		}
		start := len(x.Text)
		x.Text = append(append(x.Text, bytes.TrimSuffix(name, []byte("/"))...), "/index.html"...)
		file, err = a.folder.Find(x.Since(start))
		if err == nil && !bytes.HasSuffix(x.Path, []byte("/")) {
			file.Release()
			return redirectToFolder(x), exchange.Local, nil
		}
	}
	if err != nil {
		return nil, exchange.Undecided, err
	}
	resp, end := a.serveFile(x, file, nil)
	return resp, end, nil
}

// serveFallback responds to a path with no file. A missing script or image gets 404, not a page.
func (a *filesAction) serveFallback(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	hasExtension := bytes.LastIndexByte(x.Path, '.') > bytes.LastIndexByte(x.Path, '/')
	if hasExtension && !exchange.AcceptsHTML(x.Req.Fields) {
		return x.Problem(exchange.NoFile, http.StatusNotFound, wire.Fields{exchange.VaryAccept}), exchange.NoFile
	}
	if resp, end := x.Phases.AdmitAt(a.fallback); end != exchange.Undecided {
		return resp, end
	}
	file, err := a.folder.Find(a.fallback)
	resp, end := a.serveFile(x, file, err)
	if resp != nil && hasExtension {
		resp.Fields = append(resp.Fields, exchange.VaryAccept)
	}
	return resp, end
}

// serveFile responds with what Folder.Find has returned.
func (a *filesAction) serveFile(x *exchange.Exchange, file *File, err error) (*wire.Response, exchange.Outcome) {
	switch {
	case namesNoFile(err):
		return nil, exchange.NoFile
	case errors.Is(err, ErrPrivate):
		x.Cause = err
		return nil, exchange.NoFile
	case err != nil:
		x.Cause, x.Detail = err, "the file cannot be read now"
		return nil, exchange.Overloaded
	}
	req := &x.Command.Request
	req.Method, req.Fields = x.Req.Method, append(req.Fields[:0], x.Req.Fields...)
	a.rewrite.RestoreTags(x, req)
	resp := file.Respond(req)
	if resp.Length > int64(buffer.ReadSize) {
		if err := x.Req.Memory.Take(budget.Requests, int(min(resp.Length, PieceSize))); err != nil {
			resp.Body.Close()
			return nil, x.RefuseFault(err)
		}
	}
	return resp, exchange.Local
}

// redirectToFolder adds the slash that a page's relative links need. A relative
// Location holds under every rewrite, and cannot lead to another host.
func redirectToFolder(x *exchange.Exchange) *wire.Response {
	start := len(x.Text)
	x.Text = append(append(x.Text, '.'), x.Path[bytes.LastIndexByte(x.Path, '/'):]...)
	x.Text = append(append(x.Text, '/'), x.Req.Target[len(x.Path):]...)
	return x.LocalResponse(http.StatusMovedPermanently, append(x.LocalFields(), wire.NewField("Location", "").With(x.Since(start))), nil)
}

func (a *filesAction) Describe(*exchange.Exchange) string {
	return "serves files from " + a.dir
}

// privateFiles returns those that no files route may serve. They are asked for when the config is put in force, and so all are known.
func privateFiles(b *action.Builder) func() *Private {
	private, _ := lifecycle.Load(b.Parts, "", func() (func() *Private, error) {
		return sync.OnceValue(func() *Private {
			paths := slices.AppendSeq(stateFolders(b), maps.Keys(b.Config.PrivateFiles()))
			return NewPrivate(append(paths, b.PrivateFiles...))
		}), nil
	})
	return private
}

// stateFolders returns the state folder or, if a site lives in it, what gw keeps there.
func stateFolders(b *action.Builder) (folders []string) {
	holdsSite := slices.ContainsFunc(b.Config.Routes, func(r config.Route) bool {
		return r.Files != nil && strings.HasPrefix(statedir.Resolve(r.Files.Dir)+"/", b.StateDir+"/")
	})
	if !holdsSite {
		return []string{b.StateDir}
	}
	for _, name := range []string{"acme", "spool", "dead-letter", "lock"} {
		folders = append(folders, filepath.Join(b.StateDir, name))
	}
	return folders
}
