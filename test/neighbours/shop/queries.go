package shop

import (
	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2"

	"github.com/gqlonce/gqlonce/directives"
)

// Validate checks a query as the guarded server would. Make the schema once if you check many.
func Validate(generated graphql.ExecutableSchema, query string) error {
	schema, err := directives.Augment(generated.Schema())
	if err != nil {
		return err
	}
	if _, errs := gqlparser.LoadQueryWithRules(schema, query, nil); len(errs) > 0 {
		return errs
	}
	return nil
}
