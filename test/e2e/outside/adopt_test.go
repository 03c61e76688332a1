package outside_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

// largeServer is laid out unlike gqlgen's template, as large projects are. Its file has taken the names log and schema.
var largeServer = map[string]string{
	"api/codegen.yml": `
schema: ['*.graphql']
exec: {filename: generated.go, package: api}
model: {filename: models.go, package: api}
skip_mod_tidy: true`,
	"api/shop.graphql": "type Query { ping: ID }\ntype Mutation { orderCreate: Int! }",
	"api/doc.go":       "package api",
	"log/log.go":       "package log\n\nfunc Fail(err error) { panic(err) }",
	"app/app.go": `package app

import (
	"context"
	"net/http"

	shop "example.com/large/api"
	"example.com/large/log"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	_ "github.com/jackc/pgx/v5"
)

type App struct{ orders int }

func (a *App) Mutation() shop.MutationResolver          { return a }
func (a *App) Query() shop.QueryResolver                { return nil }
func (a *App) OrderCreate(context.Context) (int, error) { a.orders++; return a.orders, nil }

func (a *App) Serve(address string) {
	schema := shop.NewExecutableSchema(shop.Config{}).Schema()
	srv := handler.New(shop.NewExecutableSchema(shop.Config{Resolvers: a}))
	srv.AddTransport(transport.POST{})
	http.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(schema.Query.Name)) })
	http.Handle("/query", srv)
	log.Fail(http.ListenAndServe(address, nil))
}`,
	"main.go": `package main

import ("os"; "example.com/large/app")

func main() { new(app.App).Serve("127.0.0.1:" + os.Getenv("PORT")) }`,
}

// versions returns the modules that a project's go.mod names.
func (f folder) versions() map[string]string {
	versions := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\s*(?:require )?(\S+\.\S+) (v\S+)`).FindAllStringSubmatch(f.run("cat", "go.mod"), -1) {
		versions[match[1]] = match[2]
	}
	return versions
}

func (f folder) replace(name, old, text string) {
	f.t.Helper()
	before := f.run("cat", name)
	require.Contains(f.t, before, old)
	f.write(name, strings.Replace(before, old, text, 1))
}

func TestAProjectAtTheMinimumVersionsAdoptsByInitsOutputAndUpgradesNothing(t *testing.T) {
	library, err := filepath.Abs(checkout)
	require.NoError(t, err)
	project := newFolder(t, "PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
	project.env = append(project.env, "GOFLAGS=-mod=mod", "CGO_ENABLED=") // This shares the build cache with the tests.
	for name, text := range largeServer {
		project.write(name, text)
	}
	_, minimums, _ := strings.Cut(read(t, "go.mod"), "\nrequire")
	project.write("go.mod", fmt.Sprintf("module example.com/large\ngo 1.26.0\ntool github.com/99designs/gqlgen\nreplace %s => %q\nrequire%s", module, library, minimums))
	project.write("go.sum", read(t, "go.sum"))
	project.run("sh", "-ec", "(cd api && go tool gqlgen generate --config codegen.yml); go mod tidy")
	project.replace("api/shop.graphql", "Int!", "Int! @idempotent")
	before := project.versions()

	for _, store := range []string{"postgres", "redis", "sqlite"} {
		project.write("app/app.go", largeServer["app/app.go"])
		printed := project.run("sh", "-c", "gqlonce init --config api/codegen.yml --store "+store)
		steps := regexp.MustCompile(`(?s)and run:(.*)\n2\. .* at app/app.go:22:\s+(import \(.*?\))(.*\.New\(onceSchema\)).*unprotected:(.*)`).FindStringSubmatch(printed)
		require.NotNil(t, steps, printed)
		generate, imports, code, finish := steps[1], steps[2], steps[3], steps[4]
		require.Less(t, strings.Count(imports+"\n"+strings.TrimSpace(code), "\n")+1, 30)

		project.run("sh", "-ec", generate)
		project.replace("app/app.go", "type App", imports+"\ntype App")
		project.replace("app/app.go", "srv := handler.New(shop.NewExecutableSchema(shop.Config{Resolvers: a}))", code)
		project.replace("app/app.go", `return ""`, `return "buyer"`)
		project.replace("app/app.go", `"/query", srv`, `"/query", middleware.GraphQLHandler(srv)`)
		start := project.command(project.path("large"))
		switch store {
		case "postgres":
			start.Env = append(start.Env, "DATABASE_URL="+testserver.Postgres(t))
		case "redis":
			project.replace("app/app.go", `"localhost:6379"`, strconv.Quote(testserver.Redis(t).Addr))
		}
		require.Contains(t, project.run("sh", "-ec", finish+"\ngo build"), "1 keyed, 0 exempt, 0 unprotected")
		require.Subset(t, project.versions(), before)

		running := serve(t, start)
		const order = `mutation { orderCreate(idempotencyKey: "cart-1") }`
		require.JSONEq(t, `{"data":{"orderCreate":1}}`, running.post(t, "", order))
		require.JSONEq(t, `{"data":{"orderCreate":1},"extensions":{"idempotency":{"orderCreate":{"replayed":true}}}}`, running.post(t, "", order))
		running.Kill()
	}
}
