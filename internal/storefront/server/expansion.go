package server

import (
	"context"
	"fmt"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
)

// expansionLimit is the most selections that an operation may have with its fragments written out. It must come before
// gqlgen's complexity limit, whose time doubles with each fragment that spreads the next one twice.
type expansionLimit int

var (
	_ graphql.HandlerExtension        = expansionLimit(0)
	_ graphql.OperationContextMutator = expansionLimit(0)
)

func (expansionLimit) ExtensionName() string { return "ExpansionLimit" }

func (expansionLimit) Validate(graphql.ExecutableSchema) error { return nil }

func (l expansionLimit) MutateOperationContext(_ context.Context, operation *graphql.OperationContext) *gqlerror.Error {
	if spend(int(l), operation.Operation.SelectionSet) < 0 {
		return coded("COMPLEXITY_LIMIT_EXCEEDED", fmt.Sprintf("with its fragments written out, the operation has more than %d selections", l))
	}
	return nil
}

// spend takes one from the budget for each selection, and stops as soon as it is overdrawn.
func spend(budget int, selections ast.SelectionSet) int {
	for _, selection := range selections {
		if budget--; budget < 0 {
			break
		}
		switch s := selection.(type) {
		case *ast.Field:
			budget = spend(budget, s.SelectionSet)
		case *ast.InlineFragment:
			budget = spend(budget, s.SelectionSet)
		case *ast.FragmentSpread:
			budget = spend(budget, s.Definition.SelectionSet)
		}
	}
	return budget
}
