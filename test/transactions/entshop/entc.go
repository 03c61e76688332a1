//go:build ignore

// This program generates the ent client, with the OpenTx method that entgql's Transactioner calls.
package main

import (
	"log"

	"entgo.io/contrib/entgql"
	"entgo.io/ent/entc"
	"entgo.io/ent/entc/gen"
)

func main() {
	if err := entc.Generate("./ent/schema", &gen.Config{Templates: []*gen.Template{entgql.TransactionTemplate}}); err != nil {
		log.Fatal(err)
	}
}
