package adopt

import (
	"maps"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

// namespaces tells a type that groups mutations, as in mutation { billing { charge } }, from a mutation's result.
// GraphQL has no mark for it. A type counts if no query can reach it, and some field under it takes arguments.
type namespaces struct {
	schema *ast.Schema
	data   map[string]bool // the types that a query can reach
}

func findNamespaces(schema *ast.Schema) namespaces {
	n := namespaces{schema, map[string]bool{schema.Mutation.Name: true}}
	for queue := []*ast.Definition{schema.Query}; len(queue) > 0; queue = queue[1:] {
		if def := queue[0]; !n.data[def.Name] {
			n.data[def.Name] = true
			queue = append(queue, schema.GetPossibleTypes(def)...)
			for _, field := range def.Fields {
				queue = append(queue, schema.Types[field.Type.Name()])
			}
		}
	}
	return n
}

// under returns the mutations under a field by their dotted names, or nothing if it is not a namespace.
func (n namespaces) under(field *ast.FieldDefinition) map[string]*ast.FieldDefinition {
	return n.within(field.Name, field, map[string]bool{})
}

func (n namespaces) within(name string, field *ast.FieldDefinition, seen map[string]bool) map[string]*ast.FieldDefinition {
	group := n.schema.Types[field.Type.Name()]
	if n.data[group.Name] || seen[group.Name] || field.Type.Elem != nil {
		return nil
	}
	seen[group.Name] = true
	found := map[string]*ast.FieldDefinition{}
	for _, child := range group.Fields {
		var inner map[string]*ast.FieldDefinition
		if len(child.Arguments) == 0 {
			inner = n.within(name+"."+child.Name, child, seen)
		}
		if maps.Copy(found, inner); inner == nil {
			found[name+"."+child.Name] = child
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(found)), func(f *ast.FieldDefinition) bool { return len(f.Arguments) > 0 }) {
		return nil
	}
	return found
}
