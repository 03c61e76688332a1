// Package directives holds the declarations of @idempotent and @naturallyIdempotent.
//
// Applications copy idempotency.graphqls beside their schema, and middleware.GraphQL does the rest.
package directives

import (
	_ "embed"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/marked"
)

// SDL is idempotency.graphqls, which declares the directives.
//
//go:embed idempotency.graphqls
var SDL string

// Augment returns a copy of schema as clients see it, with the idempotencyKey argument on each keyed mutation.
// The schema in generated code lacks that argument, so use this one wherever you validate queries yourself.
// The error lists each wrong use of the directives.
func Augment(schema *ast.Schema) (*ast.Schema, error) { return marked.Served(schema) }
