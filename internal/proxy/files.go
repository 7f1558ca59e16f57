package proxy

import (
	"bytes"
	"errors"
	"net/http"
	"os"

	"github.com/gw/gw/internal/action/files"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

var allowGet = wire.Fields{wire.NewField("Allow", "GET, HEAD")}

// filesAction chooses the file of a request, and package files responds with it.
type filesAction struct {
	fallback []byte
	folder   *files.Folder // set when the config is put in force
}

func newFilesAction(b *builder, r *route) action {
	cfg := r.cfg.Files
	if cfg == nil {
		return nil
	}
	a := &filesAction{fallback: []byte(cfg.Fallback)}
	if stat, err := os.Stat(cfg.Dir); err != nil {
		b.faults.Add(r.key+".files.dir", err)
	} else if !stat.IsDir() {
		b.faults.Add(r.key+".files.dir", errors.New(cfg.Dir+" is not a folder"))
	} else if cfg.Fallback != "" && !files.Has(cfg.Dir, cfg.Fallback) {
		b.faults.Add(r.key+".files.fallback", errors.New(cfg.Dir+" has no file "+cfg.Fallback))
	}
	private := b.privateFiles()
	lifecycle.Declare(b.parts, lifecycle.Part[*files.Folder]{
		Name:   cfg.Dir,
		Open:   func() (*files.Folder, error) { return files.NewFolder(cfg.Dir, private.identify()), nil },
		Update: func(f *files.Folder) { f.SetPrivate(private.identify()) },
		Use:    func(f *files.Folder) { a.folder = f },
		Close:  (*files.Folder).Forget,
	})
	return a
}

func (a *filesAction) act(x *exchange) (*wire.Response, outcome) {
	if string(x.req.Method) != http.MethodGet && !x.req.IsHead() {
		x.detail = "the route takes GET and HEAD only"
		return x.problem(wrongMethod, http.StatusMethodNotAllowed, allowGet), wrongMethod
	}
	name, ok := files.Name(x.rewrittenTarget())
	if !ok {
		return nil, noFile
	}
	x.task.Leave()
	file, err := a.folder.Find(name)
	if errors.Is(err, files.ErrIsFolder) {
		if resp, end := x.admitIndex(); end != undecided {
			return resp, end
		}
		start := len(x.text)
		x.text = append(append(x.text, bytes.TrimSuffix(name, []byte("/"))...), "/index.html"...)
		file, err = a.folder.Find(x.since(start))
		if err == nil && !bytes.HasSuffix(x.path, []byte("/")) {
			file.Release()
			return x.redirectToFolder(), local
		}
	}
	if len(a.fallback) > 0 && (errors.Is(err, files.ErrNoFile) || errors.Is(err, files.ErrIsFolder)) {
		return a.serveFallback(x)
	}
	return x.serveFile(file, err)
}

// serveFallback responds to a path with no file. A missing script or image gets 404, not a page.
func (a *filesAction) serveFallback(x *exchange) (*wire.Response, outcome) {
	hasExtension := bytes.LastIndexByte(x.path, '.') > bytes.LastIndexByte(x.path, '/')
	if hasExtension && !acceptsHTML(x.req.Fields) {
		return x.problem(noFile, http.StatusNotFound, wire.Fields{varyAccept}), noFile
	}
	if resp, end := x.admitAt(a.fallback); end != undecided {
		return resp, end
	}
	resp, end := x.serveFile(a.folder.Find(a.fallback))
	if resp != nil && hasExtension {
		resp.Fields = append(resp.Fields, varyAccept)
	}
	return resp, end
}

// serveFile responds with what Folder.Find has returned.
func (x *exchange) serveFile(file *files.File, err error) (*wire.Response, outcome) {
	switch {
	case errors.Is(err, files.ErrNoFile), errors.Is(err, files.ErrIsFolder):
		return nil, noFile
	case errors.Is(err, files.ErrPrivate):
		x.cause = err
		return nil, noFile
	case err != nil:
		x.cause, x.detail = err, "the file cannot be read now"
		return nil, overloaded
	}
	req := &x.command.request
	req.Method, req.Fields = x.req.Method, append(req.Fields[:0], x.req.Fields...)
	x.restoreTags(req)
	resp := file.Respond(req)
	if resp.Length > int64(buffer.ReadSize) {
		if err := x.req.Memory.Take(budget.Requests, int(min(resp.Length, files.PieceSize))); err != nil {
			resp.Body.Close()
			return nil, x.refuseFault(err)
		}
	}
	return resp, local
}

// redirectToFolder adds the slash that a page's relative links need. A relative
// Location holds under every rewrite, and cannot lead to another host.
func (x *exchange) redirectToFolder() *wire.Response {
	start := len(x.text)
	x.text = append(append(x.text, '.'), x.path[bytes.LastIndexByte(x.path, '/'):]...)
	x.text = append(append(x.text, '/'), x.req.Target[len(x.path):]...)
	return x.localResponse(http.StatusMovedPermanently, append(x.localFields(), location.With(x.since(start))), nil)
}

func (a *filesAction) describe(x *exchange) string {
	return "serves files from " + x.route.cfg.Files.Dir
}
