package neighbours_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	require.Equal(t, projectsOwn(t, served.Data), projectsOwn(t, newCaller(t, mirror.URL).send(introspection.Query).Data))
}

// projectsOwn leaves out what GraphQL and gqlgen declare by themselves, in which their releases differ.
func projectsOwn(t *testing.T, introspected []byte) map[string]any {
	var data map[string]map[string]any
	require.NoError(t, json.Unmarshal(introspected, &data))
	schema := data["__schema"]
	for _, list := range []string{"types", "directives"} {
		schema[list] = slices.DeleteFunc(schema[list].([]any), func(item any) bool {
			name := item.(map[string]any)["name"].(string)
			return strings.HasPrefix(name, "__") || name == "deprecated" || name == "computedRequires"
		})
	}
	return schema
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
	config, err := generate.ReadAndValidateConfig("../e2e/goclient/api/genqlient.yaml")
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
