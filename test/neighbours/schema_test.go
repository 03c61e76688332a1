package neighbours_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/99designs/gqlgen/graphql/introspection"
	"github.com/Khan/genqlient/generate"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
	"github.com/gqlonce/gqlonce/test/neighbours/single"
)

// requireSameSchema compares a server's introspection with that of what gqlonce schema prints in dir.
func requireSameSchema(t *testing.T, dir string, running caller) {
	printed, err := gqlparser.LoadSchema(&ast.Source{Input: run(t, dir, harness.Binary(t), "schema")})
	require.NoError(t, err)
	mirror := httptest.NewServer(newServer(single.NewExecutableSchema(single.Config{Schema: printed})))
	defer mirror.Close()

	served := running.send(introspection.Query)
	require.Contains(t, served.body, "Makes this mutation safe to retry")
	require.JSONEq(t, string(served.Data), string(newCaller(t, mirror.URL).send(introspection.Query).Data))
}

func TestThePrintedSchemaAgreesWithASubgraphsIntrospection(t *testing.T) {
	requireSameSchema(t, "single", newApp(t).serve().caller)
}

func TestThePrintedSchemaAgreesWithTheStorefrontsIntrospection(t *testing.T) {
	t.Parallel()
	storefront := harness.Start(t)
	requireSameSchema(t, "../..", newCaller(t, storefront.URL+"/query").with("Authorization", "Bearer "+storefront.Token("buyer")))
}

func TestGenqlientGeneratesKeyedCallsFromThePrintedSchema(t *testing.T) {
	t.Parallel()
	schema := filepath.Join(t.TempDir(), "schema.graphql")
	require.NoError(t, os.WriteFile(schema, []byte(run(t, "../..", harness.Binary(t), "schema")), 0o600))
	config, err := generate.ReadAndValidateConfig("../goclient/api/genqlient.yaml")
	require.NoError(t, err)
	config.Schema = []string{schema}
	files, err := generate.Generate(config)
	require.NoError(t, err)
	require.Contains(t, string(files[config.Generated]), "idempotencyKey")
}

// graphql-js is what the JavaScript code generators load a schema with.
func TestGraphQLJSAcceptsThePrintedSchemas(t *testing.T) {
	t.Parallel()
	const load = `const g = require("graphql"), schema = g.buildSchema(process.argv[1]);
		g.assertValidSchema(schema);
		console.log(g.printType(schema.getMutationType()));`
	for _, dir := range []string{"../..", "single"} {
		require.Contains(t, run(t, "gateway", "node", "-e", load, run(t, dir, harness.Binary(t), "schema")), "Makes this mutation safe to retry")
	}
}
