package middleware_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

func TestCallerWithOtherRightsCannotFinishAnothersWork(t *testing.T) {
	a, p := newApp(t), &processor{}
	a.config.Scope = func(context.Context) string { return "one tenant" }
	a.config.Rights = func(ctx context.Context) string { return header(ctx, "Caller") }
	a.work = func(ctx context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if p.charge(ctx); order.ID == "1" {
			return nil, errors.New("after the insert")
		}
		return order, nil
	}
	i, query := a.serve(), mutation("orderRerun")
	i.send(query)
	assert.Equal(t, "RESULT_UNAVAILABLE", i.with("Caller", "bob").send(query).code())
	assert.Empty(t, i.send(query).Errors)
	assert.Equal(t, "RESULT_UNAVAILABLE", i.with("Caller", "bob").send(strings.Replace(query, "customer", "note", 1)).code())
	a.ran(2)
}

func TestCallerWithOtherRightsNeverSeesTheAnswer(t *testing.T) {
	a := newApp(t)
	a.config.Scope = func(context.Context) string { return "one tenant" }
	a.config.Rights = func(ctx context.Context) string { return header(ctx, "Caller") + "/" + header(ctx, "Role") }
	a.work = func(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) {
		if order.ID == "2" {
			return nil, errors.New("ada's card was declined")
		}
		return order, nil
	}
	owner, query := a.serve(), `mutation { orderMaybe(input: {}) { id customer } }`
	for _, state := range []string{"completed", "failed"} {
		first := owner.keyed(state).send(query)
		for _, i := range []instance{owner.keyed(state), a.serve().keyed(state)} {
			for _, other := range []instance{i.with("Role", "revoked"), i.with("Caller", "bob")} {
				refused := other.send(query)
				require.Equal(t, "RESULT_UNAVAILABLE", refused.code())
				assert.Equal(t, state, refused.Errors[0].Extensions["state"])
				assert.NotContains(t, refused.body, "ada")
			}
			assertReplay(t, first, i.send(query))
		}
	}

	plain := a.endpoint(echo)
	first := plain.post("private")
	assert.Equal(t, "409 IDEMPOTENCY_RESULT_UNAVAILABLE ResultUnavailable false", plain.with("Caller", "bob").post("private").bird())
	assertHTTPReplay(t, first, plain.post("private"))
	a.ran(3)
}
