package middleware_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

func TestFreshInstanceReplaysTheSameInputAndRefusesAnother(t *testing.T) {
	a := newApp(t)
	first := a.serve().send(`mutation { orderCreate(idempotencyKey: "k",
		input: {amount: 5, captchaToken: "1", items: [{sku: "a", quantity: 1}, {sku: "b"}]}) { id } }`)
	assert.JSONEq(t, `{"orderCreate":{"id":"1"}}`, string(first.Data))

	fresh, spelled := a.serve(), `mutation Retry($k: String, $in: OrderInput!) { orderCreate(input: $in, idempotencyKey: $k) { id } }`
	assertReplay(t, first, fresh.send(spelled, `{"k": "k", "in": {"items": [{"quantity": 1, "sku": "a"}, {"sku": "b"}], "captchaToken": "2", "amount": 5.0}}`))

	changed := fresh.send(spelled, `{"k": "k", "in": {"items": [{"sku": "b"}, {"quantity": 1, "sku": "a"}], "amount": 5}}`)
	assert.Equal(t, "KEY_REUSE", changed.code())
	assert.Equal(t, "completed", changed.Errors[0].Extensions["state"])
	assert.Equal(t, "input", changed.Errors[0].Extensions["differs"])
	assert.Equal(t, false, changed.Errors[0].Extensions["retryable"])
	assert.Len(t, changed.Errors[0].Extensions["recordId"], 32)
	assert.False(t, changed.replayed())
	a.ran(1)
}

func TestOneKeyOnAnotherMutationNeverGivesTheOrder(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	i.send(create)
	refund := i.send(mutation("orderRefundCreate"))
	assert.Equal(t, "KEY_REUSE", refund.code())
	assert.JSONEq(t, "null", string(refund.Data))
	a.ran(1)
}

func TestCallersSeeOnlyTheirOwnAnswers(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	for range 2 {
		assert.Contains(t, i.send(create).body, `{"id":"1","customer":"ada"}`)
		assert.Contains(t, i.with("Caller", "bob").send(create).body, `{"id":"2","customer":"bob"}`)
	}
	assert.Equal(t, "NO_CALLER", i.with("Caller").send(create).code())
	a.ran(2)
}

func TestGuestScopedByCartReplaysAfterSigningIn(t *testing.T) {
	a := newApp(t)
	a.config.Scope = func(ctx context.Context) string {
		return "cart:" + *graphql.GetFieldContext(ctx).Args["input"].(testgraph.OrderInput).ExternalID
	}
	i, query := a.serve(), `mutation { orderCreate(input: {externalId: "cart-9"}, idempotencyKey: "k") { id } }`
	assertReplay(t, i.with("Caller").send(query), i.send(query))
}

func TestRefusedCallLeavesItsKeyFreeAndRolesGuardReplays(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	assert.Equal(t, "GRAPHQL_VALIDATION_FAILED", i.send(strings.Replace(create, "5", `"five"`, 1)).code())
	assert.Equal(t, "forbidden", i.with("Role").send(strings.Replace(create, "5", "6", 1)).code())
	a.ran(0)
	assert.Empty(t, i.send(create).Errors)

	denied := i.with("Role").send(create)
	assert.Equal(t, "forbidden", denied.code())
	assert.JSONEq(t, "null", string(denied.Data))
	assert.False(t, denied.replayed())
	a.ran(1)
}

func TestNoEffectFreesTheKeyFromResolverOrMiddleware(t *testing.T) {
	a := newApp(t)
	invalid := errors.New("invalid")
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		switch order.ID {
		case "1":
			guard.NoEffect(ctx)
			return nil, errors.New("out of stock")
		case "2":
			return nil, invalid
		}
		return order, nil
	}
	a.configure = func(s *handler.Server) {
		s.AroundFields(func(ctx context.Context, next graphql.Resolver) (any, error) {
			result, err := next(ctx)
			if errors.Is(err, invalid) {
				guard.NoEffect(ctx)
			}
			return result, err
		})
	}
	i := a.serve()
	for amount, want := range []string{"out of stock", "invalid", "", "KEY_REUSE"} {
		assert.Equal(t, want, i.send(strings.Replace(create, "5", fmt.Sprint(amount), 1)).code())
	}
}

func TestBadInputRunsNothing(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	withKey := `mutation($k: String) { first: orderUnmarked { id } orderCreate(input: {}, idempotencyKey: $k) { id } }`
	for _, key := range []string{`""`, `"   "`, `"` + strings.Repeat("k", 256) + `"`, `123`, `1.5`} {
		assert.Equal(t, "KEY_INVALID", i.keyed().send(withKey, `{"k":`+key+`}`).code(), key)
	}
	assert.Equal(t, "GRAPHQL_VALIDATION_FAILED", i.send(`mutation { orderCreate(input: {}, idempotencyKey: 123) { id } }`).code())
	assert.Equal(t, "KEY_REQUIRED", i.send(`mutation { orderRefundCreate(input: {}, idempotencyKey: null) { id } }`).code())
	assert.Equal(t, "NOT_SUPPORTED", i.send(`mutation { orderCreate(input: {}, idempotencyKey: "k") { id ... @defer { customer } } }`).code())
	a.ran(0)
	assert.Empty(t, a.records())
	assert.Empty(t, i.send(withKey, `{"k":"`+strings.Repeat("k", 255)+`"}`).Errors)
}

const keyless = `mutation { orderCreate(input: {amount: 5}) { id customer } }`

func TestHeaderServesOneField(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	first := i.keyed("k").send(keyless)
	for _, same := range [][]string{{`"k"`}, {"k", `"k"`}, {"k, k"}} {
		assertReplay(t, first, i.keyed(same...).send(keyless))
	}
	assertReplay(t, first, i.keyed("loses to the argument").send(create))
	for _, bad := range [][]string{{""}, {`""`}, {"k", "j"}, {"k, j"}, {"k", ""}, {`"k`}, {`"k"x`}, {`"\n"`}} {
		assert.Equal(t, "KEY_INVALID", i.keyed(bad...).send(keyless).code(), bad)
	}
	for _, unserved := range []string{
		`mutation { a: orderCreate(input: {}) { id } b: orderCreate(input: {}) { id } }`,
		`mutation { orderCreate(input: {}) { id } orderUnmarked { id } }`,
		`mutation { ... on Mutation { orderUnmarked { id } } }`,
	} {
		assert.Equal(t, "NOT_SUPPORTED", i.keyed("j").send(unserved).code())
	}
	assert.Empty(t, i.keyed("").send(`{ ping }`).Errors)
	a.ran(1)

	mixed := `mutation { __typename a: orderCreate(input: {}) { id } b: orderCreate(input: {}, idempotencyKey: "b") { id }
		c: orderCreate(input: {}) @skip(if: true) { id } }`
	one, two := i.keyed(`"a, \"b\""`).send(mixed), i.keyed(`"a, \"b\""`).send(mixed)
	assert.Equal(t, one.Data, two.Data)
	assert.Len(t, two.Extensions.Idempotency, 2)
	a.ran(3)
}

func TestHeaderOptions(t *testing.T) {
	a := newApp(t)
	query := `mutation { orderCreate(input: {}) { id } orderUnmarked { id } }`
	a.options = []middleware.GraphQLOption{middleware.WithUnmarkedMutations()}
	tolerant := a.serve().keyed("k")
	tolerant.send(query)
	assert.JSONEq(t, `{"orderCreate":{"id":"1"},"orderUnmarked":{"id":"3"}}`, string(tolerant.send(query).Data))

	a.options = []middleware.GraphQLOption{middleware.WithoutHeader()}
	assert.JSONEq(t, `{"orderCreate":{"id":"4"},"orderUnmarked":{"id":"5"}}`, string(a.serve().keyed("k").send(query).Data))
}

func TestEachFieldOfADocumentHasItsOwnRecord(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	i.send(create)
	both := i.send(`mutation { old: orderCreate(input: {amount: 5}, idempotencyKey: "k") { id customer }
		new: orderDeclared(input: {}, idempotencyKey: "j") { id query { ping } } }`)
	assert.JSONEq(t, `{"old":{"id":"1","customer":"ada"},"new":{"id":"2","query":{"ping":"pong"}}}`, string(both.Data))
	assert.Contains(t, both.body, `"extensions":{"idempotency":{"old":{"replayed":true}}}`)
	assert.False(t, both.replayed())
}

func TestCallsWithoutAKeyNeverTouchTheStore(t *testing.T) {
	for _, outage := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(outage.String(), func(t *testing.T) {
			a := newApp(t)
			a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
				key := guard.DownstreamKey(ctx, "charge")
				assert.Equal(t, key, guard.DownstreamKey(ctx, "charge"))
				return order, nil
			}
			before := a.serve()
			a.redis().Signal(outage)
			for _, i := range []instance{before, a.serve()} {
				for _, keyed := range []string{create, mutation("orderSave"), `mutation { orderSave(input: {externalId: " "}, idempotencyKey: "j") { id } }`} {
					refused := i.send(keyed)
					assert.Equal(t, "UNAVAILABLE", refused.code())
					assert.Equal(t, true, refused.Errors[0].Extensions["retryable"])
					assert.NotContains(t, refused.body, a.redis().Addr)
					if outage == syscall.SIGSTOP {
						break
					}
				}
				assert.Empty(t, i.send(keyless).Errors)
				assert.Empty(t, i.keyed("k").send(`{ ping }`).Errors)
				assert.Empty(t, i.keyed("").send(`mutation { orderUpsert(externalId: 1) { id } }`).Errors)
				assert.Empty(t, i.keyed("k").send(`mutation { orderSave(input: {externalId: 1}, idempotencyKey: "k") { id } }`).Errors)
			}
			a.ran(6)
		})
	}
}

func TestFiftyDuplicatesOverTwoInstancesRunOnce(t *testing.T) {
	a, g := newApp(t), newGate()
	a.work = g.work
	arrived := make(chan struct{}, 50)
	a.config.Scope = func(context.Context) string { arrived <- struct{}{}; return "ada" }
	instances := []instance{a.serve(), a.serve()}
	var replies []<-chan reply
	for n := range 50 {
		replies = append(replies, inBackground(func() reply { return instances[n%2].send(create) }))
		<-arrived
	}
	close(g.open)
	replays := 0
	for _, pending := range replies {
		r := <-pending
		assert.JSONEq(t, `{"orderCreate":{"id":"1","customer":"ada"}}`, string(r.Data))
		replays += len(r.Extensions.Idempotency)
	}
	assert.Equal(t, 49, replays)
	a.ran(1)
}

func TestResolverThatOutlastsThreeLeasesRunsOnce(t *testing.T) {
	a, g := newApp(t), newGate()
	a.work, a.config.Lease = g.work, time.Second
	a.options = []middleware.GraphQLOption{middleware.WithWait(3200 * time.Millisecond)}
	owner, other := a.serve(), a.serve()
	first := inBackground(func() reply { return owner.send(mutation("orderRerun")) })
	<-g.entered
	duplicate := other.send(mutation("orderRerun"))
	assert.Equal(t, "IN_PROGRESS", duplicate.code())
	assert.Equal(t, true, duplicate.Errors[0].Extensions["retryable"])
	close(g.open)
	assertReplay(t, <-first, other.send(mutation("orderRerun")))
	a.ran(1)
}

func TestEveryStateHasAnExpiryThatAReplayLeavesAlone(t *testing.T) {
	a, g := newApp(t), newGate()
	a.work = g.work
	rdb, owner, other := a.redis().Client(), a.serve(), a.serve()
	first := inBackground(func() reply { return owner.send(mutation("orderRerun")) })
	<-g.entered
	key := a.records()[0]
	assert.InDelta(t, 7*24, rdb.PTTL(t.Context(), key).Val().Hours(), 0.1)
	close(g.open)
	<-first
	assert.InDelta(t, 72, rdb.PTTL(t.Context(), key).Val().Hours(), 0.1)
	expires := rdb.PExpireTime(t.Context(), key).Val()
	require.True(t, other.send(mutation("orderRerun")).replayed())
	assert.Equal(t, expires, rdb.PExpireTime(t.Context(), key).Val())
}

func TestAttemptThatChargesAndThenBreaks(t *testing.T) {
	for name, c := range map[string]struct {
		breaks      func(context.Context, *testgraph.Order) (*testgraph.Order, error)
		first, held string
	}{
		"Error": {func(context.Context, *testgraph.Order) (*testgraph.Order, error) { return nil, errors.New("boom") }, "boom", "boom"},
		"Panic": {func(context.Context, *testgraph.Order) (*testgraph.Order, error) { panic("boom") }, "internal error", "OUTCOME_UNKNOWN"},
		"PanicWhileMarshalling": {func(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) {
			order.Fragile = new(testgraph.Fragile("panic"))
			return order, nil
		}, "internal error", "OUTCOME_UNKNOWN"},
		"Timeout": {func(ctx context.Context, _ *testgraph.Order) (*testgraph.Order, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, "context deadline exceeded", "OUTCOME_UNKNOWN"},
		"ErrorInMiddleware": {func(context.Context, *testgraph.Order) (*testgraph.Order, error) {
			return &testgraph.Order{ID: "uncommitted"}, nil
		}, "commit failed", "commit failed"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			if name == "Timeout" {
				a.config.Timeout = 300 * time.Millisecond
			}
			charges := make(chan string, 3)
			a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
				if charges <- guard.DownstreamKey(ctx, "charge"); order.ID == "3" {
					return order, nil
				}
				return c.breaks(ctx, order)
			}
			a.configure = func(s *handler.Server) {
				s.AroundFields(func(ctx context.Context, next graphql.Resolver) (any, error) {
					result, err := next(ctx)
					if order, _ := result.(*testgraph.Order); order != nil && order.ID == "uncommitted" {
						return nil, errors.New("commit failed")
					}
					return result, err
				})
			}
			one, two := a.serve(), a.serve()
			held, again := `mutation { orderCreate(input: {}) { id fragile } }`, `mutation { orderRerun(input: {}) { id fragile } }`
			assert.Equal(t, c.first, one.keyed("held").send(held).code())
			assert.Equal(t, c.held, two.keyed("held").send(held).code())
			a.ran(1)

			<-charges
			assert.Equal(t, c.first, one.keyed("again").send(again).code())
			assert.Empty(t, two.keyed("again").send(again).Errors)
			charge := <-charges
			assert.Equal(t, charge, <-charges)
		})
	}
}

func TestRerunStaysBoundToItsFirstInput(t *testing.T) {
	a := newApp(t)
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if order.ID == "1" {
			panic("after the charge")
		}
		guard.NoEffect(ctx)
		return nil, errors.New("invalid")
	}
	i, query := a.serve(), mutation("orderRerun")
	i.send(query)
	assert.Equal(t, "invalid", i.send(query).code())
	assert.Equal(t, "KEY_REUSE", i.send(strings.Replace(query, "5", "6", 1)).code())
}

type loaderKey struct{}

func TestHangUpStopsNeitherNestedResolversNorDataloaders(t *testing.T) {
	a, g := newApp(t), newGate()
	a.work = g.work
	loaders := make(chan context.Context, 2)
	a.inner = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			loader, cancel := context.WithCancel(r.Context())
			t.Cleanup(cancel)
			loaders <- loader
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), loaderKey{}, loader)))
		})
	}
	a.nested = func(ctx context.Context) (string, error) {
		return "whole", errors.Join(ctx.Err(), ctx.Value(loaderKey{}).(context.Context).Err())
	}
	gone := make(chan context.Context, 2)
	a.outer = func(r *http.Request) { gone <- r.Context() }
	i := a.serve()
	impatient := i
	var hangUp context.CancelFunc
	impatient.ctx, hangUp = context.WithCancel(t.Context())
	go impatient.send(create)
	<-g.entered
	hangUp()
	<-(<-gone).Done()
	close(g.open)

	assert.JSONEq(t, `{"orderCreate":{"id":"1","customer":"whole"}}`, string(i.send(create).Data))
	<-(<-loaders).Done()
	a.ran(1)
}

func TestHangUpStillCancelsACallWithoutAKey(t *testing.T) {
	a := newApp(t)
	stopped := make(chan error)
	ctx, hangUp := context.WithCancel(t.Context())
	a.work = func(ctx context.Context, _ *testgraph.Order) (*testgraph.Order, error) {
		hangUp()
		<-ctx.Done()
		stopped <- ctx.Err()
		return nil, ctx.Err()
	}
	i := a.serve()
	i.ctx = ctx
	go i.send(keyless)
	require.ErrorIs(t, <-stopped, context.Canceled)
}

func TestRolledBackSuccessIsNotReplayed(t *testing.T) {
	a := newApp(t)
	a.configure = func(s *handler.Server) {
		s.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
			ctx, deferral := guard.Defer(ctx)
			defer deferral.Close()
			response := next(ctx)
			if a.runs.Load() == 1 {
				deferral.Rollback()
				return graphql.ErrorResponse(ctx, "rolled back")
			}
			deferral.Commit()
			return response
		})
	}
	i := a.serve()
	assert.Equal(t, "rolled back", i.send(create).code())
	assertReplay(t, i.send(create), i.send(create))
	a.ran(2)
}

func TestMiddlewareMayRetryTheFieldWithinOneAttempt(t *testing.T) {
	a := newApp(t)
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if order.ID == "1" {
			guard.NoEffect(ctx)
			return nil, errors.New("serialization failure")
		}
		return order, nil
	}
	a.configure = func(s *handler.Server) {
		s.AroundFields(func(ctx context.Context, next graphql.Resolver) (any, error) {
			if result, err := next(ctx); err == nil {
				return result, nil
			}
			return next(ctx)
		})
	}
	i := a.serve()
	assertReplay(t, i.send(create), i.send(create))
	a.ran(2)
}

func TestMutationsInANamespaceHaveTheirOwnDownstreamKeysAndCannotFreeTheKey(t *testing.T) {
	a := newApp(t)
	a.work = func(ctx context.Context, _ *testgraph.Order) (*testgraph.Order, error) {
		guard.NoEffect(ctx)
		return &testgraph.Order{ID: guard.DownstreamKey(ctx, "charge")}, nil
	}
	charges := func(i instance, alias string) (ids [2]string) {
		var data map[string]struct{ A, B testgraph.Order }
		r := i.send(`mutation { ` + alias + `: billing { a: charge(input: {}) { id } b: charge(input: {}) { id } } }`)
		require.NoError(t, json.Unmarshal(r.Data, &data))
		require.NotEqual(t, data[alias].A.ID, data[alias].B.ID)
		return [2]string{data[alias].A.ID, data[alias].B.ID}
	}
	i := a.serve()
	charges(i, "keyless")
	first := charges(i.keyed("k"), "one")
	assert.Equal(t, first, charges(i.keyed("k"), "one"))
	a.ran(4)

	require.NoError(t, a.redis().Client().FlushAll(t.Context()).Err())
	assert.Equal(t, first, charges(a.serve().keyed("k"), "two"), "the keys outlive the store's data and the root's alias")
	a.ran(6)
}

func TestErrorThatAResolverAddsBeforeReturningNilIsAFailure(t *testing.T) {
	a := newApp(t)
	a.work = func(ctx context.Context, _ *testgraph.Order) (*testgraph.Order, error) {
		graphql.AddErrorf(ctx, "the processor is down")
		return nil, nil
	}
	i := a.serve()
	for range 2 {
		assert.False(t, i.send(mutation("orderRerun")).replayed())
	}
	a.ran(2)
}
