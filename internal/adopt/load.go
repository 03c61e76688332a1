package adopt

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/99designs/gqlgen/codegen"
	"github.com/99designs/gqlgen/plugin/federation"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/marked"
)

// ownDirectives are those that directives.SDL declares.
var ownDirectives = []string{marked.Idempotent, marked.NaturallyIdempotent}

// loadSchema returns the schema that the project's generated code would hold.
func (p *project) loadSchema() (*ast.Schema, error) {
	var sources []*ast.Source
	for _, source := range p.Sources {
		sources = append(sources, &ast.Source{Name: p.shown(source.Name), Input: source.Input})
	}
	load := parse
	if p.Federation.IsDefined() {
		load = p.parseSubgraph
	}
	schema, err := load(sources)
	if err == nil {
		err = codegen.ExpandInlineArguments(schema)
	}
	if err == nil {
		return schema, nil
	}
	if slices.ContainsFunc(ownDirectives, func(name string) bool { return strings.Contains(err.Error(), "Undefined directive "+name+".") }) {
		return nil, unreadable("%w Run gqlonce init to declare it.", err)
	}
	return nil, unreadable("%w", err)
}

// parse stands in for gqlgen's LoadSchema, which also needs a Go module around the project.
func parse(sources []*ast.Source) (*ast.Schema, error) {
	schema, err := gqlparser.LoadSchema(sources...)
	if err == nil && schema.Query == nil { // gqlgen adds one too.
		schema.Query = &ast.Definition{Kind: ast.Object, Name: "Query"}
		schema.Types["Query"] = schema.Query
	}
	return schema, err
}

// parseSubgraph adds federation's directives, and then the types that it derives from the schema.
func (p *project) parseSubgraph(sources []*ast.Source) (schema *ast.Schema, err error) {
	// gqlgen's plugin prints its warnings on standard output, and panics at some mistakes.
	stdout := os.Stdout
	os.Stdout = os.Stderr
	defer func() {
		os.Stdout = stdout
		if mistake := recover(); mistake != nil {
			err = fmt.Errorf("federation: %v", mistake)
		}
	}()

	linked := 1
	if slices.ContainsFunc(sources, func(s *ast.Source) bool { return strings.Contains(s.Input, "/federation/v2.") }) {
		linked = 2
	}
	p.Federation.Version = cmp.Or(p.Federation.Version, linked)
	plugin, err := federation.New(p.Federation.Version, p.Config)
	if err != nil {
		return nil, err
	}
	early, err := plugin.InjectSourcesEarly()
	if err != nil {
		return nil, err
	}
	if schema, err = parse(slices.Concat(sources, early)); err != nil {
		return nil, err
	}
	late, err := plugin.InjectSourcesLate(schema)
	if err != nil {
		return nil, err
	}
	return parse(slices.Concat(sources, early, late))
}
