package api_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql/introspection"
	"github.com/Khan/genqlient/generate"
	"github.com/Khan/genqlient/graphql"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

var update = flag.Bool("update", false, "rewrite generated.go")

// The schema files do not declare idempotencyKey, so generation succeeds only if introspection shows it.
func TestTheClientIsCurrent(t *testing.T) {
	shop := harness.Start(t)
	var found struct {
		Schema struct{ Types []definition } `json:"__schema"`
	}
	caller := graphql.NewClient(shop.URL+"/query", &http.Client{Transport: harness.Bearer(shop.Token("buyer"))})
	require.NoError(t, caller.MakeRequest(t.Context(), &graphql.Request{Query: introspection.Query}, &graphql.Response{Data: &found}))

	var sdl strings.Builder
	for _, d := range found.Schema.Types {
		if !builtIn(d.Name) {
			sdl.WriteString(d.String())
		}
	}
	schema := filepath.Join(t.TempDir(), "schema.graphql")
	require.NoError(t, os.WriteFile(schema, []byte(sdl.String()), 0o600))

	config, err := generate.ReadAndValidateConfig("genqlient.yaml")
	require.NoError(t, err)
	config.Schema = []string{schema}
	files, err := generate.Generate(config)
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("generated.go", files[config.Generated], 0o644))
	}
	committed, err := os.ReadFile("generated.go")
	require.NoError(t, err)
	require.Equal(t, string(files[config.Generated]), string(committed), "run go generate ./... in e2e")
}

func builtIn(name string) bool {
	switch name {
	case "String", "Int", "Float", "Boolean", "ID":
		return true
	}
	return strings.HasPrefix(name, "__")
}

// These types read an introspection result and print it as SDL, the only form that genqlient takes.
type (
	definition struct {
		Kind, Name                      string
		Fields, InputFields, EnumValues []member
	}
	member struct {
		Name         string
		Args         []member
		Type         *reference
		DefaultValue string
	}
	reference struct {
		Kind, Name string
		OfType     *reference
	}
)

func (d definition) String() string {
	switch d.Kind {
	case "OBJECT":
		return fmt.Sprintf("type %s {%s}\n", d.Name, list(d.Fields))
	case "INPUT_OBJECT":
		return fmt.Sprintf("input %s {%s}\n", d.Name, list(d.InputFields))
	case "ENUM":
		return fmt.Sprintf("enum %s {%s}\n", d.Name, list(d.EnumValues))
	}
	return strings.ToLower(d.Kind) + " " + d.Name + "\n"
}

func list(members []member) string {
	var text strings.Builder
	for _, m := range members {
		text.WriteString(" " + m.Name)
		if len(m.Args) > 0 {
			text.WriteString("(" + list(m.Args) + ")")
		}
		if m.Type != nil {
			text.WriteString(": " + m.Type.String())
		}
		if m.DefaultValue != "" {
			text.WriteString(" = " + m.DefaultValue)
		}
	}
	return text.String()
}

func (r *reference) String() string {
	switch r.Kind {
	case "NON_NULL":
		return r.OfType.String() + "!"
	case "LIST":
		return "[" + r.OfType.String() + "]"
	}
	return r.Name
}
