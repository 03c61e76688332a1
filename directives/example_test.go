package directives_test

import (
	"fmt"
	"log"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/directives"
)

// A server that checks stored queries against its own schema needs the one that has the key.
func ExampleAugment() {
	generated := gqlparser.MustLoadSchema(&ast.Source{Input: directives.SDL}, &ast.Source{Input: `
		type Query { ping: String }
		type Mutation { orderCreate(total: Int!): ID! @idempotent }`})
	served, err := directives.Augment(generated)
	if err != nil {
		log.Fatal(err)
	}

	for _, schema := range []*ast.Schema{generated, served} {
		_, errs := gqlparser.LoadQueryWithRules(schema, `mutation { orderCreate(total: 1, idempotencyKey: "k") }`, nil)
		fmt.Println("valid:", len(errs) == 0)
	}
	// Output:
	// valid: false
	// valid: true
}
