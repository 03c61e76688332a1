package neighbours_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// blocks returns the fenced code of a page whose language matches the pattern.
func blocks(page, language string) (code []string) {
	for _, match := range regexp.MustCompile("(?s)```(?:"+language+")\n(.*?)\n *```").FindAllStringSubmatch(page, -1) {
		code = append(code, match[1])
	}
	return code
}

func TestEachRecipeShowsCodeThatIsTestedHere(t *testing.T) {
	unindented := func(code string) string { return regexp.MustCompile(`(?m)^[ \t]+`).ReplaceAllString(code, "") }
	var tested strings.Builder
	for _, pattern := range []string{"shop/*", "gateway/*.ts", "recipes_test.go"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			tested.WriteString(unindented(read(t, path)))
		}
	}
	page := read(t, "../../docs/recipes.md") + read(t, "../../docs/transactions.md")
	shown := blocks(page, `\w+`)
	require.Len(t, shown, strings.Count(page, "```")/2, "each block names its language")
	for _, code := range shown {
		if !strings.Contains(tested.String(), unindented(code)) {
			t.Errorf("no file here has this:\n%s", code)
		}
	}
}

// newcomer is an empty gqlgen project outside the checkout, whose one mutation counts its calls.
type newcomer struct {
	t   *testing.T
	dir string
}

const module = "github.com/gqlonce/gqlonce"

func startProject(t *testing.T) newcomer {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	n := newcomer{t: t, dir: t.TempDir()}
	n.sh("go mod init example.com/todo")
	run(t, n.dir, "go", "mod", "edit", "-replace", module+"="+checkout)
	n.sh("go get -tool github.com/99designs/gqlgen@" + strings.TrimSuffix(graphql.Version, "-dev") + " && go tool gqlgen init")
	n.edit("graph/schema.resolvers.go", `panic(fmt.Errorf("not implemented: CreateTodo - createTodo"))`,
		`r.calls++; return &model.Todo{ID: fmt.Sprint(r.calls)}, nil`)
	n.edit("graph/resolver.go", "struct{}", "struct{ calls int }")
	return n
}

func (n newcomer) sh(script string) string {
	n.t.Helper()
	path := filepath.Dir(harness.Binary(n.t))
	return run(n.t, n.dir, "sh", "-ec", `PATH="$0:$PATH"; `+script, path)
}

func (n newcomer) edit(file, old, text string) {
	path := filepath.Join(n.dir, file)
	before := read(n.t, path)
	require.Contains(n.t, before, old)
	require.NoError(n.t, os.WriteFile(path, []byte(strings.Replace(before, old, text, 1)), 0o600))
}

// requireWiringReplays puts the code into gqlgen's own main, and runs it.
func (n newcomer) requireWiringReplays(imports, wiring string) {
	n.edit("server.go", "const defaultPort", imports+"\nconst defaultPort")
	n.edit("server.go", "srv := handler.New(graph.NewExecutableSchema(graph.Config{Resolvers: &graph.Resolver{}}))", wiring)
	n.edit("server.go", `"localhost:6379"`, strconv.Quote(testserver.Redis(n.t).Addr))
	n.edit("server.go", `"/query", srv`, `"/query", middleware.GraphQLHandler(srv)`)
	n.edit("server.go", `ListenAndServe(":"`, `ListenAndServe("127.0.0.1:"`)
	n.sh("go mod tidy && go build -o todo .")

	port := strconv.Itoa(testserver.FreePort(n.t))
	server, api := exec.Command(filepath.Join(n.dir, "todo")), newCaller(n.t, "http://127.0.0.1:"+port+"/query")
	server.Env = []string{"PORT=" + port}
	defer testserver.Start(n.t, server, api.answers).Kill()

	const document = `mutation { createTodo(input: {text: "t", userId: "u"}) { id } }`
	keyed := strings.Replace(document, "input:", `idempotencyKey: "k", input:`, 1)
	requireReplay(n.t, api.send(keyed), api.send(keyed))
	requireData(n.t, `{"createTodo":{"id":"2"}}`, api.send(document))
}

func TestTheStepsOfTheReadmeWorkInAnEmptyProject(t *testing.T) {
	t.Parallel()
	_, steps, _ := strings.Cut(read(t, "../../README.md"), "\n## Add it to your server\n")
	steps, _, _ = strings.Cut(steps, "\n## ")
	commands, code := blocks(steps, "sh"), blocks(steps, "go")
	require.NotEmpty(t, commands)
	require.GreaterOrEqual(t, len(code), 2, "the imports, then the wiring")

	n := startProject(t)
	n.sh(strings.ReplaceAll(commands[0], "go get "+module+"\n", "go get "+module+"@v0.0.0\n")) // as for a local clone
	n.edit("graph/schema.graphqls", "createTodo(input: NewTodo!): Todo!", "createTodo(input: NewTodo!): Todo! @idempotent")
	n.sh("go tool gqlgen generate")
	n.requireWiringReplays(code[0], code[1])
	require.Contains(t, n.sh("gqlonce check --strict"), "1 keyed, 0 exempt, 0 unprotected")
}
