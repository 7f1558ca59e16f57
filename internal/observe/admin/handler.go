package admin

import (
	"embed"
	"encoding/json"
	"mime"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/observe/health"
)

//go:embed page
var page embed.FS

// policy lets the page load its own files and /status, and lets no string
// become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) handle(ctx *fasthttp.RequestCtx, onLoopback bool) {
	defer func() {
		if cause := recover(); cause != nil {
			s.src.Log.Error().Any("panic", cause).Bytes("stack", debug.Stack()).Msg("admin request failed")
			ctx.Error("internal error", fasthttp.StatusInternalServerError)
		}
	}()
	ctx.Response.Header.Set("Cache-Control", "no-store")
	ctx.Response.Header.Set("Content-Security-Policy", policy)
	ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
	switch path := string(ctx.Path()); {
	case onLoopback && isForeignName(string(ctx.Host())):
		serveText(ctx, fasthttp.StatusMisdirectedRequest, "the admin port is on loopback: ask for it by address or as localhost")
	case strings.HasPrefix(path, "/debug/pprof"):
		s.serveProfile(ctx)
	case !ctx.IsGet() && !ctx.IsHead():
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		serveText(ctx, fasthttp.StatusMethodNotAllowed, "the admin port changes nothing")
	case path == "/livez":
		s.serveLive(ctx)
	case path == "/readyz":
		s.withReport(ctx, serveReady)
	case path == "/health":
		s.serveLarge(ctx, func(ctx *fasthttp.RequestCtx, r *Report) { serveJSON(ctx, &r.Health) })
	case path == "/status":
		s.serveLarge(ctx, serveJSON[Report])
	case path == "/metrics":
		s.serveLarge(ctx, s.serveMetrics)
	case path == "/":
		serveFile(ctx, "page/index.html")
	default:
		serveFile(ctx, strings.TrimPrefix(path, "/"))
	}
}

// isForeignName reports whether anyone could point host at a loopback port,
// as a web page does to read it by DNS rebinding.
func isForeignName(host string) bool {
	name := netaddr.Hostname(host)
	_, err := netip.ParseAddr(name)
	return err != nil && name != "" && !strings.EqualFold(strings.TrimSuffix(name, "."), "localhost")
}

func (s *Server) withReport(ctx *fasthttp.RequestCtx, serve func(*fasthttp.RequestCtx, *Report)) {
	r, err := s.report()
	if err != nil {
		serveText(ctx, fasthttp.StatusServiceUnavailable, err.Error())
		return
	}
	serve(ctx, r)
}

// serveLarge is withReport for a response that grows with the config. Requests
// take turns before they get a report, so that they do not hold one each.
func (s *Server) serveLarge(ctx *fasthttp.RequestCtx, serve func(*fasthttp.RequestCtx, *Report)) {
	select {
	case s.largeTurn <- struct{}{}:
		defer func() { <-s.largeTurn }()
		s.withReport(ctx, serve)
		s.unread.add(ctx)
	case <-time.After(turnTimeout):
		serveText(ctx, fasthttp.StatusServiceUnavailable, "the admin port is busy")
	}
}

// serveProfile leaves out pprof's cmdline, as arguments may hold secrets.
func (s *Server) serveProfile(ctx *fasthttp.RequestCtx) {
	if !s.src.Config().Admin.Pprof {
		serveText(ctx, fasthttp.StatusNotFound, "profiles are off: set admin.pprof to true")
		return
	}
	mux := http.NewServeMux()
	for name, serve := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "symbol": pprof.Symbol, "trace": pprof.Trace} {
		mux.Handle("/debug/pprof/"+name, serve)
	}
	fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r.WithContext(s.open)) // so that Close ends a running profile
	})(ctx)
}

func (s *Server) serveLive(ctx *fasthttp.RequestCtx) {
	if stall := s.monitor.Stall(time.Now()); stall != "" {
		serveText(ctx, fasthttp.StatusServiceUnavailable, "stalled: "+stall)
		return
	}
	serveText(ctx, fasthttp.StatusOK, "live")
}

func serveReady(ctx *fasthttp.RequestCtx, r *Report) {
	if err := r.Health.NotReady(); err != nil {
		serveText(ctx, fasthttp.StatusServiceUnavailable, "not ready: "+err.Error())
		return
	}
	serveText(ctx, fasthttp.StatusOK, "ready")
}

func serveJSON[T Report | health.Report](ctx *fasthttp.RequestCtx, v *T) {
	ctx.SetContentType("application/json")
	if err := json.NewEncoder(ctx).Encode(v); err != nil {
		serveText(ctx, fasthttp.StatusInternalServerError, err.Error())
	}
}

func serveFile(ctx *fasthttp.RequestCtx, name string) {
	body, err := page.ReadFile(name)
	if err != nil {
		serveText(ctx, fasthttp.StatusNotFound, "404 page not found")
		return
	}
	ctx.Success(mime.TypeByExtension(path.Ext(name)), body)
}

// serveText keeps the headers that ctx.Error would drop.
func serveText(ctx *fasthttp.RequestCtx, code int, text string) {
	ctx.SetStatusCode(code)
	ctx.SuccessString("text/plain; charset=utf-8", text+"\n")
}
