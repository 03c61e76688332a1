//go:build ignore

// This program generates the ent client, with the OpenTx method that entgql's Transactioner calls
// and the QueryContext method that step.Tx calls.
package main

import (
	"log"

	"entgo.io/contrib/entgql"
	"entgo.io/ent/entc"
	"entgo.io/ent/entc/gen"
)

func main() {
	config := &gen.Config{Templates: []*gen.Template{entgql.TransactionTemplate}}
	if err := entc.Generate("./ent/schema", config, entc.FeatureNames("sql/execquery")); err != nil {
		log.Fatal(err)
	}
}
