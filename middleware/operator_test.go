package middleware_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func TestFailedFieldsErrorNamesItsRecordOnceItHasBeenPresented(t *testing.T) {
	for want, err := range map[string]error{
		"masked":   errors.New("secret"),
		"declined": &gqlerror.Error{Message: "declined", Extensions: map[string]any{"code": "DECLINED"}},
	} {
		t.Run(want, func(t *testing.T) {
			a := newApp(t)
			a.configure = func(server *handler.Server) {
				server.SetErrorPresenter(func(ctx context.Context, err error) *gqlerror.Error {
					e := graphql.DefaultErrorPresenter(ctx, err)
					if len(e.Extensions) == 0 {
						e.Message = "masked"
					}
					return e
				})
			}
			a.work = func(context.Context, *testgraph.Order) (*testgraph.Order, error) { return nil, err }
			i := a.serve()
			first := i.send(create)
			assertReplay(t, first, i.send(create))
			assert.Equal(t, want, first.Errors[0].Message)
			id := i.send(mutation("orderMaybe")).Errors[0].Extensions["recordId"] // A refusal of the same key.
			require.NotEmpty(t, id)
			assert.Equal(t, id, first.Errors[0].Extensions["recordId"])
			if shared, ok := errors.AsType[*gqlerror.Error](err); ok {
				assert.NotContains(t, shared.Extensions, "recordId")
			}
		})
	}
}

func TestFailedResponseNamesItsRecordAndAKeylessOneIsObserved(t *testing.T) {
	var outcomes []guard.Outcome
	g, err := guard.New(guard.Config{
		Store: memstore.New(), Scope: func(context.Context) string { return "acme" }, Logger: new(zerolog.Nop()),
		Observer: func(_ context.Context, e guard.Event) { outcomes = append(outcomes, e.Outcome) },
	})
	require.NoError(t, err)
	guarded := middleware.HTTP(g)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	named := func(method string, key ...string) string {
		request, response := httptest.NewRequest(method, "/", nil), httptest.NewRecorder()
		request.Header["Idempotency-Key"] = key
		guarded.ServeHTTP(response, request)
		return response.Header().Get("Idempotency-Record-Id")
	}
	id := guard.RecordID("acme", "k")
	assert.Equal(t, []string{id, id, "", ""}, []string{named("POST", "k"), named("POST", "k"), named("POST"), named("GET")})
	assert.Equal(t, []guard.Outcome{guard.OutcomeFailed, guard.OutcomeReplayed, guard.OutcomeKeyless}, outcomes)
}
