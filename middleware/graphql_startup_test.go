package middleware_test

import (
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/directives"
	"github.com/gqlonce/gqlonce/middleware"
)

// edited is the test schema after a change that was not followed by generating code.
func edited(t *testing.T, oldnew ...string) *ast.Schema {
	text, err := os.ReadFile("internal/testgraph/schema.graphqls")
	require.NoError(t, err)
	return gqlparser.MustLoadSchema(
		&ast.Source{Input: directives.SDL},
		&ast.Source{Name: "schema.graphqls", Input: strings.NewReplacer(oldnew...).Replace(string(text))})
}

func TestStartUpNamesEveryProblemAtOnce(t *testing.T) {
	a := newApp(t)
	_, err := middleware.GraphQL(a.generated(edited(t,
		"orderUnmarked: Order!", "orderUnmarked: Order! @idempotent",
		`orderAudited: Order! @hasRole(role: "buyer")`, `orderAudited: Order! @hasRole(role: "buyer") @idempotent`,
		`"72h"`, `"three days"`,
		"ping: String!", "ping: String! @idempotent",
	)), a.guard())
	for _, want := range []string{
		"Mutation.orderUnmarked: the generated code does not call @idempotent; run gqlgen generate",
		"Mutation.orderAudited: a replay would skip @hasRole",
		"Mutation.orderRerun: retention",
		"Query.ping: @idempotent belongs on a field of the mutation root",
	} {
		require.ErrorContains(t, err, want)
	}
	assert.Regexp(t, `\nschema.graphqls:\d+: `, err.Error())
	a.ran(0)
}

func TestStaleCodeIsFoundBehindADirectiveThatMayBeSkipped(t *testing.T) {
	a := newApp(t)
	schema := edited(t, `orderAudited: Order! @hasRole(role: "buyer")`, `orderAudited: Order! @hasRole(role: "buyer") @idempotent`)
	_, err := middleware.GraphQL(a.generated(schema), a.guard(), middleware.WithSafeToSkip("@hasRole"))
	require.ErrorContains(t, err, "does not call @idempotent")
	assert.NotContains(t, err.Error(), "would skip")
}

func TestOnlyTheGeneratedValueCanBeGuarded(t *testing.T) {
	a := newApp(t)
	guarded, err := middleware.GraphQL(a.generated(nil), a.guard())
	require.NoError(t, err)
	for _, other := range []graphql.ExecutableSchema{nil, guarded, struct{ graphql.ExecutableSchema }{guarded}} {
		_, err = middleware.GraphQL(other, a.guard())
		require.ErrorContains(t, err, "pass that value itself")
	}
}

func TestIntrospectionShowsTheKeyOnlyWhereItIsHonoured(t *testing.T) {
	a := newApp(t)
	shown := a.serve().send(`{ __schema { mutationType { fields { name description args { name description } } } } }`).body
	assert.Equal(t, 10, strings.Count(shown, `"name":"idempotencyKey"`))
	assert.Contains(t, shown, "The response is kept for 72h")
	assert.Contains(t, shown, "A call with `externalId` is safe to repeat")

	original := a.generated(nil)
	_, err := middleware.GraphQL(original, a.guard())
	require.NoError(t, err)
	unguarded := handler.New(original)
	unguarded.AddTransport(transport.POST{})
	i := a.listen(unguarded)
	assert.Equal(t, "GRAPHQL_VALIDATION_FAILED", i.send(create).code())
	assert.Equal(t, "directive idempotent is not implemented", i.keyed("k").send(keyless).code())
	a.ran(0)
}

func TestDeployThatAddsToTheSchemaStillReplays(t *testing.T) {
	a := newApp(t)
	query := `mutation { orderCreate(input: {items: {sku: "a"}}, idempotencyKey: "k") { id }
		outcomes(idempotencyKey: "j") { __typename ... on Order { id } } }`
	first := a.serve().send(query)
	retry := a.serveSchema(edited(t,
		"amount: Float", `amount: Float = 1, gift: Boolean! = false`,
		"Order | Problem", "Order | Problem | Billing",
	)).send(query)
	assert.Equal(t, first.Data, retry.Data)
	assert.True(t, retry.replayed())
	a.ran(2)
}

func TestOurDirectivesAreCalledWithoutReflection(t *testing.T) {
	a := newApp(t)
	schema, err := middleware.GraphQL(a.generated(nil), a.guard())
	require.NoError(t, err)
	generated := reflect.ValueOf(schema).Elem().FieldByName("ExecutableSchema").Elem().Elem()
	for _, name := range []string{"Idempotent", "NaturallyIdempotent"} {
		directive := generated.FieldByName("Directives").FieldByName(name)
		assert.Contains(t, runtime.FuncForPC(directive.Pointer()).Name(), "setDirective", name)
	}
}
