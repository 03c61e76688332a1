package middleware_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

func TestReplayIsTheFirstResponseWhateverItsShape(t *testing.T) {
	for name, c := range map[string]struct{ field, mode, want string }{
		"Object":         {`orderCreate(input: {}) { id who: customer __typename }`, "", `"who":"row 1"`},
		"Null":           {`orderMaybe(input: {}) { id }`, "nil", `{"data":{"orderMaybe":null}}`},
		"ForbiddenNull":  {`orderCreate(input: {}) { id }`, "nil", `"data":null`},
		"MarkedNonNull":  {`orderMaybe(input: {}) { id }`, "marked", `"data":null`},
		"UnionList":      {`outcomes { ... on Order { id } ... on Problem { reason } }`, "", `[{"id":"1"},{"reason":"\u003cnone\u003e"},null]`},
		"AnyScalar":      {`echo(value: {big: 9007199254740993})`, "", `{"big":9007199254740993}`},
		"NestedError":    {`orderCreate(input: {}) { id note }`, "error", `"path":["orderCreate","note"]`},
		"ErrorInList":    {`outcomes { ... on Order { note } }`, "error", `"path":["outcomes",0,"note"]`},
		"BubbledNull":    {`orderCreate(input: {}) { id customer }`, "error", `"extensions":{"stock":9007199254740993}}],"data":null`},
		"NestedPanic":    {`orderCreate(input: {}) { id note }`, "panic", `"message":"internal error"`},
		"Namespace":      {`billing { charge(input: {}) { id } }`, "", `{"charge":{"id":"1"}}`},
		"BothDirectives": {`orderSave(input: {}) { id }`, "", `{"id":"1"}`},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
				switch c.mode {
				case "marked":
					graphql.MarkNonNull(ctx)
					return nil, errors.New("boom")
				case "nil":
					order = nil
				}
				return order, nil
			}
			var reads atomic.Int32
			a.nested = func(context.Context) (string, error) {
				row := "row " + string('0'+reads.Add(1)) // It changes after the first answer.
				switch c.mode {
				case "panic":
					panic(row)
				case "error":
					return "", &gqlerror.Error{Message: row, Extensions: map[string]any{"stock": int64(9007199254740993)}}
				}
				return row, nil
			}
			query, owner := "mutation { "+c.field+" }", a.serve().keyed("k")
			first := owner.send(query)
			assert.Contains(t, first.body, c.want)
			assertReplay(t, first, owner.send(query))
			assertReplay(t, first, a.serve().keyed("k").send(query))
			assert.LessOrEqual(t, reads.Load(), int32(1))
			a.ran(1)
		})
	}
}

func TestReplayTakesTheRetrysAlias(t *testing.T) {
	a := newApp(t)
	a.nested = func(context.Context) (string, error) { return "", errors.New("no note") }
	i := a.serve().keyed("k")
	i.send(`mutation { one: orderCreate(input: {}) { id note } }`)
	assert.JSONEq(t, `{
		"errors": [{"message": "no note", "path": ["two", "note"]}],
		"data": {"two": {"id": "1", "note": null}},
		"extensions": {"idempotency": {"two": {"replayed": true}}}
	}`, i.send(`mutation Other { two: orderCreate(input: {}) { note id } }`).body)
}

var errSecret = errors.New("password=hunter2")

func TestMaskedErrorsStayMaskedAndCodesGetThrough(t *testing.T) {
	for name, mask := range map[string]func(*handler.Server){
		"Presenter": func(s *handler.Server) {
			s.SetErrorPresenter(func(context.Context, error) *gqlerror.Error { return &gqlerror.Error{Message: "masked"} })
		},
		"InterceptorByType": func(s *handler.Server) {
			s.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
				response := next(ctx)
				for _, err := range response.Errors {
					if errors.Is(err, errSecret) {
						err.Message = "masked"
					}
				}
				return response
			})
		},
		"Interceptor": func(s *handler.Server) {
			s.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
				response := next(ctx)
				for _, err := range response.Errors {
					if err.Unwrap() != nil {
						err.Message = "masked"
					}
				}
				return response
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.configure = mask
			a.work = func(context.Context, *testgraph.Order) (*testgraph.Order, error) {
				return nil, errSecret
			}
			i := a.serve()
			first := i.send(create)
			assert.Equal(t, "masked", first.code())
			assertReplay(t, first, i.send(create))

			reused := i.send(mutation("orderMaybe"))
			assert.Equal(t, "KEY_REUSE", reused.code())
			assert.Len(t, reused.Errors, 1)
			assert.JSONEq(t, `{"orderMaybe":null}`, string(reused.Data))
		})
	}
}

func TestMiddlewareHasTheLastWordOnAReplay(t *testing.T) {
	a := newApp(t)
	a.configure = func(s *handler.Server) {
		s.AroundFields(func(ctx context.Context, next graphql.Resolver) (any, error) {
			result, err := next(ctx)
			switch {
			case graphql.GetFieldContext(ctx).Object != "Mutation":
			case header(ctx, "Redact") != "" && middleware.IsPlaceholder(result):
				return &testgraph.Order{ID: "redacted"}, nil
			default:
				graphql.AddErrorf(ctx, "deprecated")
			}
			return result, err
		})
	}
	i := a.serve()
	assertReplay(t, i.send(create), i.send(create))
	redacted := i.with("Redact", "yes").send(create)
	assert.Contains(t, redacted.body, `"id":"redacted"`)
	assert.False(t, redacted.replayed())
}

func TestOversizedAnswerReachesOnlyItsFirstCaller(t *testing.T) {
	a := newApp(t)
	a.nested = func(context.Context) (string, error) { return strings.Repeat("x", 4<<20), nil }
	i := a.serve()
	require.Greater(t, len(i.send(create).Data), 4<<20)
	assert.Equal(t, "RESULT_UNAVAILABLE", i.send(create).code())
	a.ran(1)
}

func TestErrorThatAnInterceptorAddsToIsReplayedAsItWasSent(t *testing.T) {
	a := newApp(t)
	a.nested = func(context.Context) (string, error) { return "", errors.New("no note") }
	a.configure = func(s *handler.Server) {
		s.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
			response := next(ctx)
			response.Errors[0].Message = "sorry: " + response.Errors[0].Message
			return response
		})
	}
	i, query := a.serve().keyed("k"), `mutation { orderCreate(input: {}) { id note } }`
	assertReplay(t, i.send(query), i.send(query))
}
