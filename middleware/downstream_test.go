package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

// processor makes one charge for each downstream key.
type processor struct{ keys sync.Map }

func (p *processor) charge(ctx context.Context) {
	p.keys.Store(guard.DownstreamKey(ctx, "charge"), true)
}

func (p *processor) work(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
	p.charge(ctx)
	return order, nil
}

func (p *processor) charges() (n int) {
	for range p.keys.Range {
		n++
	}
	return n
}

// rollBackOnErrors is the recipe for a transaction around the operation, without its database.
func rollBackOnErrors(s *handler.Server) {
	s.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
		ctx, answers := guard.Defer(ctx)
		defer answers.Close()
		response := next(ctx)
		if len(response.Errors) > 0 {
			answers.Rollback()
			return &graphql.Response{Errors: response.Errors}
		}
		answers.Commit()
		return response
	})
}

func TestKeyStaysBoundAfterARollbackOnceADownstreamKeyWasTaken(t *testing.T) {
	for _, where := range []string{"Resolver", "Directive", "Nowhere"} {
		t.Run(where, func(t *testing.T) {
			a, p := newApp(t), &processor{}
			a.configure = rollBackOnErrors
			a.nested = func(context.Context) (string, error) { return "", errors.New("no customer") }
			switch where {
			case "Resolver":
				a.work = p.work
			case "Directive":
				a.directive = p.charge
			}
			assert.Equal(t, "no customer", a.serve().send(create).code())
			shorter := strings.Replace(create, " customer", "", 1)
			edited := a.serve().send(strings.Replace(shorter, "5", "6", 1))
			if where == "Nowhere" {
				assert.Empty(t, edited.Errors)
				return
			}
			assert.Equal(t, []string{"orderCreate KEY_REUSE"}, edited.codes())
			resent := a.serve().send(shorter)
			assert.JSONEq(t, `{"orderCreate":{"id":"2"}}`, string(resent.Data))
			assertReplay(t, resent, a.serve().send(shorter))
			assert.Equal(t, 1, p.charges())
		})
	}
}

func TestRerunWithAnotherSelectionKeepsTheFirstAttemptsDownstreamKeys(t *testing.T) {
	a, p := newApp(t), &processor{}
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if p.charge(ctx); order.ID != "3" {
			panic("after the charge")
		}
		return order, nil
	}
	var last reply
	for _, selection := range []string{"id", "id note", "id __typename"} {
		last = a.serve().keyed("k").send(`mutation { orderRerun(input: {}) { ` + selection + ` } }`)
	}
	assert.JSONEq(t, `{"orderRerun":{"id":"3","__typename":"Order"}}`, string(last.Data))
	assert.Equal(t, 1, p.charges())
}

func TestRetryInAnotherShapeCannotRenameANestedEffect(t *testing.T) {
	a, p := newApp(t), &processor{}
	a.nested = func(ctx context.Context) (string, error) {
		if p.charge(ctx); a.runs.Load() == 1 {
			return "", errors.New("after the charge")
		}
		return "charged", nil
	}
	send := func(selection string) reply {
		return a.serve().keyed("k").send(`mutation { orderRerun(input: {}) { ` + selection + ` } }`)
	}
	send("note")
	assert.Contains(t, send("renamed: note").codes(), "orderRerun KEY_REUSE")
	assert.JSONEq(t, `{"orderRerun":{"note":"charged"}}`, string(send("note").Data))
	assert.Equal(t, 1, p.charges())
}

func TestDirectiveGetsTheRequestsDownstreamKeyOrIsStopped(t *testing.T) {
	a, p := newApp(t), &processor{}
	a.directive, a.work = p.charge, p.work
	i := a.serve()
	assertReplay(t, i.send(create), a.serve().send(create))
	assert.Equal(t, []string{"orderCreate KEY_REUSE"}, i.send(strings.Replace(create, "5", "6", 1)).codes())
	a.redis().Kill()
	assert.Equal(t, []string{"orderCreate UNAVAILABLE"}, i.send(strings.Replace(create, `"k"`, `"j"`, 1)).codes())
	assert.Equal(t, 1, p.charges())
}

func TestContextThatHasLostItsCallGetsNoDownstreamKey(t *testing.T) {
	a, p := newApp(t), &processor{}
	loaders := make(chan context.Context, 2)
	a.inner = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			loaders <- r.Context()
			next.ServeHTTP(w, r)
		})
	}
	a.work = func(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		return p.work(<-loaders, order)
	}
	a.configure = func(s *handler.Server) {
		s.SetRecoverFunc(func(_ context.Context, value any) error { return fmt.Errorf("%v", value) })
	}
	for _, query := range []string{create, keyless} {
		assert.Contains(t, a.serve().send(query).code(), "guard.Unkeyed(ctx)")
		wrapped := a.listen(middleware.HTTP(a.guard())(a.handler(nil))).with("Caller", "bob")
		assert.Contains(t, wrapped.send(query).code(), "guard.Unkeyed(ctx)")
	}
	assert.Zero(t, p.charges())
}

func TestEveryMutationAndRequestIsACallWithKeysOfItsOwn(t *testing.T) {
	a, p := newApp(t), &processor{}
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		p.charge(ctx)
		return p.work(ctx, order)
	}
	const unkeyed = `a: orderUnmarked { id } b: orderUnmarked { id } orderUpsert(externalId: 1) { id } orderMaybe(input: {}) { id }`
	i := a.serve()
	for _, fields := range []string{unkeyed, unkeyed, unkeyed + ` orderCreate(input: {}, idempotencyKey: "k") { id }`, `orderUnmarked { id }`} {
		assert.Empty(t, i.send("mutation { "+fields+" }").Errors)
	}
	plain := a.endpoint(func(_ http.ResponseWriter, r *http.Request) { p.charge(r.Context()) }).keyed()
	plain.post("")
	plain.do(http.MethodGet, "/", "")
	assert.Equal(t, 4+4+5+1+2, p.charges())
}

func TestGraphQLBehindAGuardedRouteTakesThatRequestsKeys(t *testing.T) {
	a, p := newApp(t), &processor{}
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		guard.NoEffect(ctx) // One field cannot speak for the request.
		return p.work(ctx, order)
	}
	a.options = []middleware.GraphQLOption{middleware.WithoutHeader()}
	graphQL := a.handler(nil)
	i := a.endpoint(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		graphQL.ServeHTTP(w, r)
	}, middleware.WithRerun())
	const query = `mutation { a: orderMaybe(input: {}) { id } b: orderUnmarked { id } }`
	for range 2 {
		assert.Empty(t, i.send(query).Errors)
	}
	assert.Equal(t, 2, p.charges())
	assert.Equal(t, http.StatusConflict, i.send(keyless).status)
}
