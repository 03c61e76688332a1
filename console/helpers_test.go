package console_test

import (
	"bytes"
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/console"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/store"
)

const prefix = "/admin/keys"

type scopeKey struct{}

// rig is an application with a console.
type rig struct {
	*testing.T
	guard *guard.Guard
	pages http.Handler
	log   bytes.Buffer
}

func newRig(t *testing.T, records store.Store, changes ...func(*console.Config)) *rig {
	r := &rig{T: t}
	scope := func(ctx context.Context) string { return ctx.Value(scopeKey{}).(string) }
	var err error
	r.guard, err = guard.New(guard.Config{Store: records, Scope: scope, Reference: scope, Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	config := console.Config{
		Guard: r.guard, Prefix: prefix + "/", Operator: func(r *http.Request) string { return r.Header.Get("Operator") },
		Logger: new(zerolog.New(zerolog.SyncWriter(&r.log)).Level(zerolog.ErrorLevel)),
	}
	for _, change := range changes {
		change(&config)
	}
	r.pages, err = console.New(config)
	require.NoError(t, err)
	return r
}

func (r *rig) begin(scope, key, operation string) (adapter.Attempt, error) {
	return r.guard.Adapter().Begin(context.WithValue(r.Context(), scopeKey{}, scope), adapter.Request{Key: key, Operation: operation})
}

// leave runs a key, and returns its id. Without a result its outcome is unknown.
func (r *rig) leave(scope, key, operation string, result ...adapter.Result) string {
	attempt, err := r.begin(scope, key, operation)
	require.NoError(r, err)
	defer attempt.Close()
	for _, result := range result {
		attempt.Settle(result)
	}
	return attempt.RecordID()
}

func (r *rig) state(id string) guard.State {
	record, err := r.guard.Admin().Show(id)
	require.NoError(r, err)
	return record.State
}

type page struct{ *httptest.ResponseRecorder }

// send posts the form, unless it is nil. headers are names and values in turn.
func (r *rig) send(path string, form url.Values, headers ...string) page {
	request := httptest.NewRequest(http.MethodGet, prefix+path, nil)
	if form != nil {
		request = httptest.NewRequest(http.MethodPost, prefix+path, strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	request.Header.Set("Operator", "on-call")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	r.pages.ServeHTTP(response, request)
	return page{response}
}

var (
	tags         = regexp.MustCompile(`(\s*<[^>]*>\s*|\s+)+`)
	hiddenInputs = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)
	keyLinks     = regexp.MustCompile(`/key\?id=(\w+)`)
)

func (p page) text() string { return html.UnescapeString(tags.ReplaceAllString(p.Body.String(), " ")) }

// form returns what the page would submit, with the names and values that are filled in.
func (p page) form(filled ...string) url.Values {
	form := url.Values{}
	for _, input := range hiddenInputs.FindAllStringSubmatch(p.Body.String(), -1) {
		form.Add(input[1], html.UnescapeString(input[2]))
	}
	for i := 0; i < len(filled); i += 2 {
		form.Set(filled[i], filled[i+1])
	}
	return form
}

func (p page) ids() (ids []string) {
	for _, link := range keyLinks.FindAllStringSubmatch(p.Body.String(), -1) {
		ids = append(ids, link[1])
	}
	return ids
}

// confirmation returns the form that would give a key its verdict.
func (r *rig) confirmation(id, verdict string) url.Values {
	return r.send("/review", r.send("/key?id="+id, nil).form("verdict", verdict, "reason", "checked")).form()
}
