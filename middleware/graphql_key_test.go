package middleware_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/middleware"
)

func TestKeyThatTheSchemaAlreadyHasIsUsedOnceItIsNamed(t *testing.T) {
	a := newApp(t)
	_, err := middleware.GraphQL(a.generated(edited(t, `(key: "input.idempotencyKey")`, "")), a.guard())
	require.ErrorContains(t, err, `Mutation.orderOwnKey: a call that sends its key as input.idempotencyKey would run unguarded`)

	i, sent := a.serve(), `mutation($in: KeyedInput!) { orderOwnKey(input: $in) { id } }`
	first := i.send(`mutation { orderOwnKey(input: {idempotencyKey: "k", amount: 5}) { id } }`)
	assertReplay(t, first, a.serve().send(sent, `{"in": {"amount": 5, "idempotencyKey": "k"}}`))
	assert.Equal(t, "KEY_REUSE", i.send(sent, `{"in": {"amount": 6, "idempotencyKey": "k"}}`).code())
	assert.Equal(t, "KEY_INVALID", i.send(sent, `{"in": {"idempotencyKey": " "}}`).code())
	assert.Contains(t, i.send(sent, `{"in": {"idempotencyKey": 7}}`).body, "The key in input.idempotencyKey must be a string")
	assert.Equal(t, "GRAPHQL_VALIDATION_FAILED", i.send(`mutation { orderOwnKey(input: {}, idempotencyKey: "k") { id } }`).code())
	assertReplay(t, i.keyed("j").send(sent, `{"in": {}}`), i.keyed("j").send(sent, `{"in": {}}`))
	a.ran(2)
}
