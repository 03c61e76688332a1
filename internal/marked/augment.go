package marked

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// Augment returns the schema that clients see: keyed mutations have the key argument, and descriptions give
// each policy. It copies what it changes, since gqlgen shares one schema between all servers of a package.
func Augment(schema *ast.Schema, policies map[string]Policy) *ast.Schema {
	if len(policies) == 0 {
		return schema
	}
	copied, root := *schema, *schema.Mutation
	copied.Mutation = &root
	copied.Types = maps.Clone(schema.Types)
	copied.Types[root.Name] = &root
	copied.PossibleTypes = maps.Clone(schema.PossibleTypes)
	copied.PossibleTypes[root.Name] = []*ast.Definition{&root}

	root.Fields = slices.Clone(root.Fields)
	for i, field := range root.Fields {
		if policy, ok := policies[field.Name]; ok {
			root.Fields[i] = augment(*field, policy)
		}
	}
	return &copied
}

func augment(field ast.FieldDefinition, policy Policy) *ast.FieldDefinition {
	if policy.By != nil {
		note := fmt.Sprintf("A call with `%s` is safe to repeat, and needs no idempotency key.", dotted(policy.By))
		field.Description = strings.TrimSpace(field.Description + "\n\n" + note)
	}
	if policy.AddsKey(&field) {
		field.Arguments = append(slices.Clone(field.Arguments), &ast.ArgumentDefinition{
			Name:        KeyArgument,
			Description: policy.describe(),
			Type:        ast.NamedType("String", field.Position),
			Position:    field.Position,
		})
	}
	return &field
}

func (p Policy) describe() string {
	text := "Makes this mutation safe to retry. Send a unique value of 1 to 255 characters, such as a UUID, " +
		"and the same one with each retry: the mutation runs once, and a retry gets the first response."
	if p.Required {
		text += " A key is required."
	}
	if p.Retention > 0 {
		kept := strings.Replace(strings.Replace(p.Retention.String(), "m0s", "m", 1), "h0m", "h", 1)
		text += " The response is kept for " + kept + "."
	}
	if p.Rerun {
		return text + " After a failure, a retry finishes the work without repeating its effects."
	}
	return text + " After a failure, a retry gets that failure and does not run."
}
