package console

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/triage"
)

const (
	maxFormBytes = 1 << 20
	// askTimeout bounds a question to the store or the journal that is not a pass over all records.
	askTimeout = 5 * time.Second

	contentPolicy = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// handler decides who may reach a page, and routes to it.
type handler struct {
	config  Config
	desk    triage.Desk
	origins *http.CrossOriginProtection
	// walking is held during a pass over the store, so that reloads and several operators do not multiply its load.
	walking chan struct{}
}

// visit is one request from an operator.
type visit struct {
	*http.Request
	operator string
}

// route answers one method and path.
type route func(*handler, visit) view

var routes = map[string]route{
	"GET /":        (*handler).overview,
	"GET /keys":    (*handler).list,
	"GET /key":     (*handler).key,
	"POST /search": (*handler).search, // A client's key opens its answer, so it stays out of URLs and access logs.
	"POST /review": writing((*handler).review),
	"POST /decide": writing((*handler).decide),
	"POST /loss":   writing((*handler).acceptLoss),
	"GET /loss":    writing((*handler).reviewLoss),
}

func newHandler(config Config, desk triage.Desk) *handler {
	return &handler{config: config, desk: desk, origins: http.NewCrossOriginProtection(), walking: make(chan struct{}, 1)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	if h.crossSite(r) {
		http.Error(w, "The console takes no requests from other sites.", http.StatusForbidden)
		return
	}
	v := visit{r, strings.TrimSpace(h.config.Operator(r))}
	if v.operator == "" {
		http.Error(w, "Sign in to use the console: the application did not say who you are.", http.StatusForbidden)
		return
	}

	method, path := strings.Replace(r.Method, http.MethodHead, http.MethodGet, 1), h.within(r.URL.Path)
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	switch answer := routes[method+" "+path]; {
	case method == http.MethodGet && path == "/style.css":
		http.ServeFileFS(w, r, files, "style.css")
	case answer == nil:
		h.render(w, v, problem(http.StatusNotFound, "There is no such page", "If this is the result of a form, send the form again."))
	case r.ParseForm() != nil:
		h.render(w, v, problem(http.StatusBadRequest, "The request cannot be read", "Its form is malformed, or larger than 1 MiB."))
	default:
		h.render(w, v, answer(h, v))
	}
}

// crossSite lets another site link to a page, as an alert does. It may not submit a form, or load a page unseen.
func (h *handler) crossSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return h.origins.Check(r) != nil || (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}

// within returns a path below the prefix, whether or not that has been stripped already.
func (h *handler) within(path string) string {
	if path = "/" + strings.TrimPrefix(path, "/"); strings.HasPrefix(path+"/", h.config.Prefix+"/") {
		path = path[len(h.config.Prefix):]
	}
	return "/" + strings.Trim(path, "/")
}

func writing(next route) route {
	return func(h *handler, v visit) view {
		if h.config.ReadOnly {
			return problem(http.StatusForbidden, "This console is read-only", "Nothing was changed.")
		}
		return next(h, v)
	}
}

// walk is [triage.Desk.Walk], one at a time.
func (h *handler) walk(ctx context.Context, f triage.Filter, more func([]triage.Key, triage.Progress) bool) (triage.Progress, error) {
	select {
	case h.walking <- struct{}{}:
		defer func() { <-h.walking }()
		return h.desk.Walk(ctx, f, more)
	case <-ctx.Done():
		return triage.Progress{}, fmt.Errorf("waiting for another pass over the store: %w", ctx.Err())
	}
}
