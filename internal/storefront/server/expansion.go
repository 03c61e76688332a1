package server

import (
	"context"
	"fmt"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"
)

// expansionLimit is the most selections that an operation or a fragment may have with its fragments written out.
// The time that validation and gqlgen's complexity limit take can double with each fragment that spreads the next one
// twice, so this check comes before both.
type expansionLimit int

var (
	_ graphql.HandlerExtension          = expansionLimit(0)
	_ graphql.OperationParameterMutator = expansionLimit(0)
)

func (expansionLimit) ExtensionName() string { return "ExpansionLimit" }

func (expansionLimit) Validate(graphql.ExecutableSchema) error { return nil }

func (l expansionLimit) MutateOperationParameters(_ context.Context, request *graphql.RawParams) *gqlerror.Error {
	if !strings.Contains(request.Query, "fragment") {
		return nil
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: request.Query}, maxTokens)
	if err != nil {
		return nil // gqlgen reports it.
	}
	named := fragments{}
	var roots []ast.SelectionSet
	for _, fragment := range document.Fragments {
		named[fragment.Name], roots = append(named[fragment.Name], fragment.SelectionSet...), append(roots, fragment.SelectionSet)
	}
	for _, operation := range document.Operations {
		roots = append(roots, operation.SelectionSet)
	}
	for _, root := range roots {
		if named.spend(int(l), root) < 0 {
			return coded("COMPLEXITY_LIMIT_EXCEEDED", fmt.Sprintf("with its fragments written out, the document has more than %d selections", l))
		}
	}
	return nil
}

type fragments map[string]ast.SelectionSet

// spend takes one from the budget for each selection, and stops as soon as it is overdrawn.
func (f fragments) spend(budget int, selections ast.SelectionSet) int {
	for _, selection := range selections {
		if budget--; budget < 0 {
			break
		}
		switch s := selection.(type) {
		case *ast.Field:
			budget = f.spend(budget, s.SelectionSet)
		case *ast.InlineFragment:
			budget = f.spend(budget, s.SelectionSet)
		case *ast.FragmentSpread:
			budget = f.spend(budget, f[s.Name])
		}
	}
	return budget
}
