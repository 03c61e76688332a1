package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	chiware "github.com/go-chi/chi/v5/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

// editFirst has middleware edit the first response that it sees.
func (a *app) editFirst(edit func(*graphql.Response) *graphql.Response) {
	var done atomic.Bool
	a.configure = func(s *handler.Server) {
		s.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
			response := next(ctx)
			if response == nil || done.Swap(true) {
				return response
			}
			return edit(response)
		})
	}
}

func TestResponseThatMiddlewareThrewAwayIsNeverReplayedAsASuccess(t *testing.T) {
	failed := gqlerror.List{{Message: "cannot commit"}}
	for name, c := range map[string]struct {
		edit func(*graphql.Response) *graphql.Response
		held string
	}{
		"Replaced": {func(*graphql.Response) *graphql.Response { return &graphql.Response{Errors: failed} }, "cannot commit"},
		"Emptied":  {func(r *graphql.Response) *graphql.Response { r.Data, r.Errors = nil, failed; return r }, "cannot commit"},
		"Silent":   {func(*graphql.Response) *graphql.Response { return &graphql.Response{} }, "OUTCOME_UNKNOWN"},
	} {
		for _, transport := range []string{"application/json", "text/event-stream", "multipart/mixed", "websocket"} {
			for _, field := range []string{"orderCreate", "orderRerun"} {
				t.Run(name+"/"+transport+"/"+field, func(t *testing.T) {
					a := newApp(t)
					a.editFirst(c.edit)
					i, held := a.serve(), c.held
					if transport != "websocket" {
						i.with("Accept", transport).send(mutation(field))
					} else if i.socket()(mutation(field)); name == "Replaced" {
						held = "OUTCOME_UNKNOWN" // What a WebSocket sent in its place cannot be seen.
					}
					retry := a.serve().send(mutation(field))
					if field == "orderRerun" {
						assert.JSONEq(t, `{"orderRerun":{"id":"2","customer":"ada"}}`, string(retry.Data))
						return
					}
					assert.Equal(t, held, retry.code())
					assert.JSONEq(t, "null", string(retry.Data))
					a.ran(1)
				})
			}
		}
	}
}

func TestResponseThatMiddlewareOnlyEditsOrEncodesIsReplayed(t *testing.T) {
	for name, setUp := range map[string]func(*app){
		"Edited": func(a *app) {
			a.editFirst(func(r *graphql.Response) *graphql.Response {
				return &graphql.Response{Data: []byte(strings.Replace(string(r.Data), "ada", "redacted", 1))}
			})
		},
		"Compressed": func(a *app) { a.inner = chiware.Compress(5) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			setUp(a)
			a.serve().with("Accept-Encoding", "gzip").send(create)
			assert.JSONEq(t, `{"orderCreate":{"id":"1","customer":"ada"}}`, string(a.serve().send(create).Data))
		})
	}
}

func TestDiscardedResponseIsSeenThroughCompression(t *testing.T) {
	a := newApp(t)
	a.inner = chiware.Compress(5)
	a.editFirst(func(*graphql.Response) *graphql.Response {
		return &graphql.Response{Errors: gqlerror.List{{Message: "cannot commit"}}}
	})
	assert.Equal(t, "gzip", a.serve().with("Accept-Encoding", "gzip").send(create).header.Get("Content-Encoding"))
	assert.Equal(t, "cannot commit", a.serve().send(create).code())
}

func TestNullDataFromALaterFieldIsToldFromARollback(t *testing.T) {
	for rollsBack, want := range map[bool]string{false: "", true: "OUTCOME_UNKNOWN"} {
		t.Run(fmt.Sprint(rollsBack), func(t *testing.T) {
			a := newApp(t)
			a.work = func(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) {
				if order.ID == "2" {
					return nil, errors.New("boom")
				}
				return order, nil
			}
			if rollsBack {
				a.editFirst(func(r *graphql.Response) *graphql.Response { return &graphql.Response{Errors: r.Errors} })
			}
			first := a.serve().send(strings.TrimSuffix(create, "}") + "orderUnmarked { id } }")
			assert.JSONEq(t, "null", string(first.Data))
			retry := a.serve().send(create)
			assert.Equal(t, want, retry.code())
			assert.Equal(t, !rollsBack, retry.replayed())
			a.ran(2)
		})
	}
}

func TestDirectiveThatRunsAnOperationAgainHasThrownItsAnswersAway(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	assert.Equal(t, "OUTCOME_UNKNOWN", i.keyed("k").send(`mutation @twice { orderCreate(input: {}) { id } }`).code())
	for range 2 {
		assert.JSONEq(t, `{"orderRerun":{"id":"3"}}`, string(i.keyed("j").send(`mutation @twice { orderRerun(input: {}) { id } }`).Data))
	}
	a.ran(3)
}

func TestOperationThatIsDispatchedAgainDoesNotWaitForItself(t *testing.T) {
	a := newApp(t)
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if guard.DownstreamKey(ctx, "order"); order.ID != "2" {
			return nil, errors.New("serialization failure")
		}
		return order, nil
	}
	a.configure = func(s *handler.Server) {
		s.AroundOperations(func(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
			if first := next(ctx)(ctx); len(first.Errors) == 0 {
				return graphql.OneShot(first)
			}
			return next(ctx)
		})
	}
	i, query := a.serve(), `mutation { orderRerun(input: {}, idempotencyKey: "j") { id } }`
	assertReplay(t, i.send(query), i.send(query))
	for range 2 {
		assert.Equal(t, "serialization failure", i.send(create).code())
	}
	a.ran(3)
}

func TestFailedCommitThatLeavesTheDataIsNeverReplayedAsACleanSuccess(t *testing.T) {
	after := func(fail func(http.ResponseWriter)) func(*app) {
		return func(a *app) {
			a.inner = func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if next.ServeHTTP(w, r); r.Header.Get("First") != "" {
						fail(w)
					}
				})
			}
		}
	}
	for name, c := range map[string]struct {
		setUp func(*app)
		want  string
	}{
		"Panic":  {after(func(http.ResponseWriter) { panic(http.ErrAbortHandler) }), "OUTCOME_UNKNOWN"},
		"Status": {after(func(w http.ResponseWriter) { http.Error(w, "cannot commit", http.StatusInternalServerError) }), "OUTCOME_UNKNOWN"},
		"Error": {func(a *app) {
			a.editFirst(func(r *graphql.Response) *graphql.Response {
				r.Errors = append(r.Errors, &gqlerror.Error{Message: "cannot commit"})
				return r
			})
		}, "cannot commit"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			c.setUp(a)
			a.serve().with("First", "yes").send(create)
			assert.Equal(t, c.want, a.serve().send(create).code())
		})
	}
}

func TestOneKeyTwiceInADocumentRunsOnce(t *testing.T) {
	a := newApp(t)
	r := a.serve().send(`mutation { a: orderMaybe(input: {}, idempotencyKey: "k") { id } b: orderMaybe(input: {}, idempotencyKey: "k") { id }
		c: orderMaybe(input: {amount: 1}, idempotencyKey: "k") { id } }`)
	assert.JSONEq(t, `{"a":{"id":"1"},"b":{"id":"1"},"c":null}`, string(r.Data))
	assert.Equal(t, []string{"c KEY_REUSE"}, r.codes())

	a.nested = func(context.Context) (string, error) { return "", errors.New("no note") }
	r = a.serve().send(`mutation { a: orderMaybe(input: {}, idempotencyKey: "j") { note } b: orderMaybe(input: {}, idempotencyKey: "j") { note } }`)
	assert.ElementsMatch(t, []string{"a.note no note", "b.note no note"}, r.codes())
	a.ran(2)
}

func TestWorkThatOutlastsAnInnerTimeoutHandlerIsReplayed(t *testing.T) {
	a, g := newApp(t), newGate()
	a.work = g.work
	patient := a.serve()
	a.inner = func(next http.Handler) http.Handler { return http.TimeoutHandler(next, 300*time.Millisecond, "") }
	assert.Equal(t, http.StatusServiceUnavailable, a.serve().send(create).status)
	<-g.entered
	close(g.open)
	assert.JSONEq(t, `{"orderCreate":{"id":"1","customer":"ada"}}`, string(patient.send(create).Data))
}

func TestCancellationIsNeverStoredAsAnAnswer(t *testing.T) {
	for name, report := range map[string]func(error) error{
		"Wrapped": func(err error) error { return fmt.Errorf("load: %w", err) },
		"AsText":  func(err error) error { return fmt.Errorf("rpc error: %v", err) }, //nolint:errorlint // As gRPC does.
		"Genuine": func(error) error { return errors.New("no such customer") },
	} {
		for _, field := range []string{"orderCreate", "orderRerun"} {
			if name == "Genuine" && field == "orderRerun" {
				continue
			}
			t.Run(name+"/"+field, func(t *testing.T) {
				a := newApp(t)
				a.configure = func(s *handler.Server) {
					s.SetErrorPresenter(func(ctx context.Context, _ error) *gqlerror.Error {
						return &gqlerror.Error{Message: "masked", Path: graphql.GetPath(ctx)}
					})
				}
				// The dataloader is made outside GraphQLHandler, so it has the request's own context.
				loaders := make(chan context.Context, 2)
				a.outer = func(r *http.Request) { loaders <- r.Context() }
				i := a.serve()
				impatient := i
				var hangUp context.CancelFunc
				impatient.ctx, hangUp = context.WithCancel(t.Context())
				defer hangUp()
				a.nested = func(context.Context) (string, error) {
					if a.runs.Load() > 1 {
						return "whole", nil
					}
					hangUp()
					loader := <-loaders
					<-loader.Done()
					return "", report(loader.Err())
				}
				query := `mutation { ` + field + `(input: {}, idempotencyKey: "k") { id note } }`
				impatient.send(query)

				switch retry := i.send(query); {
				case name == "Genuine":
					assert.JSONEq(t, `{"orderCreate":{"id":"1","note":null}}`, string(retry.Data))
				case field == "orderCreate":
					assert.Equal(t, "OUTCOME_UNKNOWN", retry.code())
				default:
					assert.JSONEq(t, `{"orderRerun":{"id":"2","note":"whole"}}`, string(retry.Data))
				}
			})
		}
	}
}
