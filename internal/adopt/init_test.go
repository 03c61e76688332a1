package adopt_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/directives"
	"github.com/gqlonce/gqlonce/internal/database"
)

func TestInitWritesOneFileWhereTheGlobsFindItAndIsSafeToRepeat(t *testing.T) {
	for want, before := range map[string]files{
		"graph/idempotency.graphqls":   {"gqlgen.yml": usualConfig, "graph/a.graphqls": query},
		"api/z/idempotency.graphql":    {"gqlgen.yml": "schema: ./api/**/*.graphql", "api/a/b/c.graphql": "scalar A", "api/z/z.graphql": query},
		"parts/idempotency.gql":        {"gqlgen.yml": "schema: [root.graphql, parts/*.gql]", "root.graphql": query, "parts/a.gql": "scalar A"},
		"idempotency.schema.graphql":   {"gqlgen.yml": "schema: '*.schema.graphql'", "shop.schema.graphql": query},
		"listed/idempotency.graphqls":  {"gqlgen.yml": "schema: [listed/a.graphqls, listed/idempotency.graphqls]", "listed/a.graphqls": query},
		"own/api/idempotency.graphqls": {"gqlgen.yml": "schema: [vendor/*.graphqls, own/api/*.graphqls]", "vendor/a.graphqls": "scalar A", "own/api/a.graphqls": query},
	} {
		t.Run(want, func(t *testing.T) {
			p, after := newProject(t, before), maps.Clone(before)
			after[want] = directives.SDL

			assert.Contains(t, p.run(0, "init").stdout, "Wrote "+want+".\n\n1. ")
			assert.Contains(t, p.run(0, "init").stdout, want+" is up to date.\n\n1. ")
			p.run(0, "check")
			assert.Equal(t, after, p.files())
		})
	}
}

func TestInitSaysWhatToAddWhereNoGlobWouldFindTheFile(t *testing.T) {
	const config = "schema:\n    - api/schema.graphql\n"
	p := newProject(t, files{"gqlgen.yml": config, "api/schema.graphql": query})
	for range 2 {
		assert.Contains(t, p.in("api").run(0, "init").stdout, "Add it to the schema list in ../gqlgen.yml:\n\n    - api/idempotency.graphql\n")
	}
	assert.Equal(t, files{"gqlgen.yml": config, "api/schema.graphql": query, "api/idempotency.graphql": directives.SDL}, p.files())

	p.write("gqlgen.yml", config+"    - api/idempotency.graphql\n")
	assert.NotContains(t, p.run(0, "init").stdout, "Add it")
}

func TestInitReplacesAnEditedFileOnlyWhenForced(t *testing.T) {
	edited := strings.Replace(directives.SDL, "= false", "= true", 1)
	p := newProject(t, files{"gqlgen.yml": usualConfig, "graph/a.graphqls": query, "graph/moved.graphqls": edited})

	assert.Contains(t, p.run(1, "init").stderr, "graph/moved.graphqls was edited, or is from another release; --force")
	assert.Equal(t, edited, p.files()["graph/moved.graphqls"])

	assert.Contains(t, p.run(0, "init", "--force").stdout, "Replaced graph/moved.graphqls.")
	assert.Equal(t, files{"gqlgen.yml": usualConfig, "graph/a.graphqls": query, "graph/moved.graphqls": directives.SDL}, p.files())
}

func TestInitLeavesTheProjectsOwnDefinitionsAloneEvenWhenForced(t *testing.T) {
	for name, c := range map[string]struct {
		text, says string
		code       int
	}{
		"a directive of the same name": {query + "directive @idempotent on FIELD_DEFINITION", "remove them from it", 1},
		"a file of the same name":      {query, "rename it", 1},
		"a half-written file":          {directives.SDL[:len(directives.SDL)-5], "remove them from it", 1},
		"the directives pasted in":     {query + strings.ReplaceAll(directives.SDL, "\n", "\r\n"), "is up to date", 0},
	} {
		t.Run(name, func(t *testing.T) {
			before := files{"gqlgen.yml": usualConfig, "graph/idempotency.graphqls": c.text}
			p := newProject(t, before)
			out := p.run(c.code, "init", "--force")
			assert.Contains(t, out.stdout+out.stderr, c.says)
			assert.Equal(t, before, p.files())
		})
	}
}

func TestInitNamesTheGeneratedPackageInTheWiring(t *testing.T) {
	for exec, want := range map[string]string{
		"{filename: api/gen/exec.go}":             "gen",
		"{filename: gen/exec.go, package: named}": "named",
		"{layout: follow-schema, dir: api/split}": "split",
	} {
		p := newProject(t, files{"gqlgen.yml": "schema: '*.graphqls'\nexec: " + exec, "a.graphqls": query})
		assert.Contains(t, p.run(0, "init").stdout, "middleware.GraphQL("+want+".NewExecutableSchema(")
	}
}

func TestInitGivesTheProjectsOwnGenerateCommand(t *testing.T) {
	const config, tool = "schema: '*.graphqls'", "module shop\ngo 1.26\ntool github.com/99designs/gqlgen"
	for want, c := range map[string]struct {
		files
		args []string
	}{
		"go run github.com/99designs/gqlgen generate": {files: files{"gqlgen.yml": config, "a.graphqls": query}},
		"go tool gqlgen generate":                     {files: files{"gqlgen.yml": config, "a.graphqls": query, "go.mod": tool}},
		"go generate ./api":                           {files: files{"gqlgen.yml": config, "a.graphqls": query, "api/gen.go": "//go:generate go tool gqlgen\n"}},
		"(cd 'my api' && go tool gqlgen generate --config gen.yml)": {
			files{"my api/gen.yml": config, "my api/a.graphqls": query, "go.mod": tool}, []string{"--config", "my api/gen.yml"},
		},
	} {
		assert.Contains(t, newProject(t, c.files).run(0, append([]string{"init"}, c.args...)...).stdout, "\n    "+want+"\n")
	}
}

func TestDDLCreatesTheTablesThatItIsAskedFor(t *testing.T) {
	p := newProject(t, nil)
	db, err := database.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "app.db"))
	require.NoError(t, err)
	defer db.Close()
	tablesAfter := func(args ...string) (names string) {
		_, err := db.Exec(p.run(0, append([]string{"ddl", "--store", "SQLite"}, args...)...).stdout)
		require.NoError(t, err)
		require.NoError(t, db.QueryRow(`SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema WHERE type = 'table' AND name LIKE 'gqlonce%'`).Scan(&names))
		return names
	}
	assert.Equal(t, "gqlonce_records gqlonce_steps", tablesAfter())
	assert.Equal(t, "gqlonce_events gqlonce_outbox gqlonce_queues gqlonce_records gqlonce_steps", tablesAfter("--tables", "Queue, outbox"))
	assert.Contains(t, p.run(0, "ddl").stdout, "BYTEA")
	assert.Contains(t, p.run(2, "ddl", "--store", "mysql").stderr, "is not redis, postgres or sqlite")
	assert.Contains(t, p.run(2, "ddl", "--tables", "orders").stderr, "use records, steps")
}

func TestInitFitsItsCodeToThePlaceWhereTheSchemaIsMade(t *testing.T) {
	const makes = "graph.NewExecutableSchema(graph.Config{Resolvers: r})"
	source := func(code string) string { return "package main\nimport \"shop/graph\"\n" + code }
	for name, c := range map[string]struct {
		files
		want []string
	}{
		"a name that a sibling file declares": {
			files{"a.go": source("func main() { srv := handler.New(" + makes + ") }"), "b.go": "package main\nvar log = 1"},
			[]string{`oncelog "log"`, "oncelog.Fatal(err)"},
		},
		"a case of a switch": {
			files{"a.go": source("func main() { switch {\ncase true:\nserve(" + makes + ") } }")},
			[]string{"at a.go:5:", "\n    serve(schema)\n"},
		},
		"a function that returns an error": {
			files{"a.go": source("func build() (http.Handler, error) { return handler.New(" + makes + "), nil }")},
			[]string{"return nil, err", "That statement is in build."},
		},
		"a second schema": {
			files{"a.go": source("func dump() { es := " + makes + " }"), "b.go": source("func main() { es := " + makes + "; handler.New(es) }")},
			[]string{"statement at b.go:3:", "also made at a.go:3."},
		},
		"a schema that is guarded already": {
			files{"a.go": source("func main() { schema, err := middleware.GraphQL(" + makes + ", g) }")},
			[]string{"guarded already, at a.go:3."},
		},
	} {
		maps.Copy(c.files, files{"go.mod": "module shop", "gqlgen.yml": usualConfig, "graph/a.graphqls": query})
		printed := newProject(t, c.files).run(0, "init").stdout
		for _, want := range c.want {
			assert.Contains(t, printed, want, name)
		}
	}
}
