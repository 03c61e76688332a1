package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

func TestRefusalStopsTheRestOfItsDocument(t *testing.T) {
	a, g := newApp(t), newGate()
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if order.ID == "1" {
			return g.work(ctx, order)
		}
		return order, nil
	}
	a.options = []middleware.GraphQLOption{middleware.WithWait(0)}
	i, query := a.serve(), `mutation { a: orderMaybe(input: {}, idempotencyKey: "a") { id } b: orderMaybe(input: {}, idempotencyKey: "b") { id }
		c: orderMaybe(input: {}) { id } d: orderUpsert(externalId: 1) { id } }`
	first := inBackground(func() reply { return i.send(query) })
	<-g.entered

	for retryable, refused := range map[bool]reply{true: i.send(query), false: i.send(strings.Replace(query, "{}", "{amount: 1}", 1))} {
		if assert.Len(t, refused.Errors, 4) {
			assert.Equal(t, []string{"b SKIPPED", "c SKIPPED", "d SKIPPED"}, refused.codes()[1:])
		}
		for _, e := range refused.Errors {
			assert.Equal(t, retryable, e.Extensions["retryable"])
		}
	}
	a.ran(1)
	close(g.open)
	assert.JSONEq(t, `{"a":{"id":"1"},"b":{"id":"2"},"c":{"id":"3"},"d":{"id":"4"}}`, string((<-first).Data))
}

func TestFieldMiddlewareGetsAnErrorWheneverTheCallerWill(t *testing.T) {
	a := newApp(t)
	a.work = func(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if order.ID == "2" {
			return nil, errors.New("declined")
		}
		return order, nil
	}
	audit := make(chan error, 1)
	a.configure = func(s *handler.Server) {
		s.AroundFields(func(ctx context.Context, next graphql.Resolver) (any, error) {
			result, err := next(ctx)
			if graphql.GetFieldContext(ctx).Object == "Mutation" {
				audit <- err
			}
			if err != nil {
				return nil, fmt.Errorf("audited: %w", err)
			}
			return result, nil
		})
	}
	i := a.serve()
	for _, c := range []struct{ key, query, audited, code string }{
		{"k", keyless, "<nil>", ""},
		{"k", keyless, "<nil>", ""},
		{"k", strings.Replace(keyless, "5", "6", 1), "first sent with other input", "KEY_REUSE"},
		{"j", keyless, "declined", "audited: declined"},
		{"j", keyless, "declined", "audited: declined"},
	} {
		r := i.keyed(c.key).send(c.query)
		assert.Contains(t, fmt.Sprint(<-audit), c.audited)
		assert.Equal(t, c.code, r.code())
		assert.LessOrEqual(t, len(r.Errors), 1)
	}
	a.ran(2)
}

func TestKeyReuseSaysWhatDiffersAndThatTheFirstRequestRan(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	i.keyed("k").send(keyless)
	i.keyed("namespace").send(`mutation { billing { charge(input: {}) { id } } }`)
	for differs, refused := range map[string]reply{
		"operation": i.send(mutation("orderMaybe")),
		"input":     i.keyed("namespace").send(`mutation { billing { charge(input: {}) { id note } } }`),
		"selection": i.send(strings.Replace(create, "customer", "__typename", 1)),
	} {
		require.Equal(t, "KEY_REUSE", refused.code())
		assert.Equal(t, differs, refused.Errors[0].Extensions["differs"])
		assert.Contains(t, refused.Errors[0].Message, "That request has run.")
	}
	a.ran(2)
}

func TestDocumentMayHaveAHundredKeyedFields(t *testing.T) {
	a := newApp(t)
	a.work = func(context.Context, *testgraph.Order) (*testgraph.Order, error) { return nil, errors.New("declined") }
	document := func(fields int) string {
		text := "mutation {"
		for n := range fields {
			text += fmt.Sprintf(` f%d: orderMaybe(input: {}, idempotencyKey: "%[1]d") { id }`, n)
		}
		return text + "}"
	}
	i := a.serve()
	assert.Equal(t, []string{"f100 NOT_SUPPORTED"}, i.send(document(500)).codes())
	a.ran(0)
	assert.Len(t, i.send(document(100)).Errors, 100)
	a.ran(100)
}

func TestKeyMayArriveUnderTheOlderHeaderName(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	first := i.with("X-Idempotency-Key", "k").send(keyless)
	assertReplay(t, first, i.with("X-Idempotency-Key", "k").send(keyless))
	assertReplay(t, first, i.keyed("k").with("X-Idempotency-Key", "loses").send(keyless))

	plain := a.endpoint(echo).keyed().with("X-Idempotency-Key", "j")
	assertHTTPReplay(t, plain.post("a"), plain.post("a"))
	a.ran(2)
}
