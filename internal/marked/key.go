package marked

import (
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// key returns the path at which a keyed field takes its key. named is the directive's key argument, or nil.
func (r *reader) key(field *ast.FieldDefinition, named *ast.Value, report reporter) []string {
	added := []string{KeyArgument}
	if named != nil && !isString(named) {
		report(`key is %s; write the path as a string, such as "input.idempotencyKey"`, named)
		return added
	}
	if named != nil && strings.TrimSpace(named.Raw) != KeyArgument {
		return r.ownKey(field, named.Raw, report)
	}
	if key := field.Arguments.ForName(KeyArgument); key != nil && (key.Type.NamedType != "String" || hasDefault(key.DefaultValue)) {
		report("declare %s as a String with no default, or leave it out", KeyArgument)
	}
	if named == nil {
		r.checkStrayKeys(field, report)
	}
	return added
}

// checkStrayKeys finds an input that clients will take for the key, although the guard would not read it.
func (r *reader) checkStrayKeys(field *ast.FieldDefinition, report reporter) {
	write := "write"
	if r.schema.Directives[Idempotent].Arguments.ForName("key") == nil {
		write = "copy directives/idempotency.graphqls again, and write"
	}
	others := slices.DeleteFunc(slices.Clone(field.Arguments), func(a *ast.ArgumentDefinition) bool { return a.Name == KeyArgument })
	if path := r.findKey(others); path != nil {
		report(`a call that sends its key as %s would run unguarded; %s @idempotent(key: %[1]q), or key: %[3]q if that is not this mutation's key`,
			dotted(path), write, KeyArgument)
	}
	// Mutations may lie under this field, and under further namespaces within it.
	groups := []*ast.Definition{r.schema.Types[field.Type.Name()]}
	for i := 0; i < len(groups); i++ {
		for _, child := range groups[i].Fields {
			if path := r.findKey(child.Arguments); path != nil && groups[i] != r.schema.Query {
				report(`a call that sends its key to %s, as %s, would run unguarded; have clients send it to %s, and %s @idempotent(key: %q) to say so`,
					child.Name, dotted(path), field.Name, write, KeyArgument)
			}
			if inner := r.schema.Types[child.Type.Name()]; len(others) == 0 && len(child.Arguments) == 0 && !slices.Contains(groups, inner) {
				groups = append(groups, inner)
			}
		}
	}
}

// IsNamespace reports whether a field takes no input but its key, as one that only groups other mutations does.
func IsNamespace(field *ast.FieldDefinition, key []string) bool {
	return !slices.ContainsFunc(field.Arguments, func(a *ast.ArgumentDefinition) bool { return !slices.Equal(key, []string{a.Name}) })
}

// ownKey checks a key that the schema has already.
func (r *reader) ownKey(field *ast.FieldDefinition, text string, report reporter) []string {
	path, steps := r.path(field, text, report)
	if steps == nil {
		return path
	}
	key := steps[len(steps)-1].t.NamedType
	switch {
	case slices.ContainsFunc(steps, func(s step) bool { return s.t.Elem != nil }):
		report("the key %q lies in a list; name a single value, or write key: %q to add an argument", text, KeyArgument)
	case r.schema.Types[key].Kind != ast.Scalar || slices.Contains([]string{"Int", "Float", "Boolean"}, key):
		report("the key %q is of type %s; it must be a String, an ID or a scalar of your own that is sent as a string", text, key)
	case slices.ContainsFunc(steps, func(s step) bool { return hasDefault(s.fallback) && s.fallback.String() != "{}" }):
		report("the key %q has a default, which every call without a key would share; remove it", text)
	case field.Arguments.ForName(KeyArgument) != nil:
		report("a call that sends the argument %s would run unguarded, since the key is %q; remove one of them", KeyArgument, text)
	}
	return path
}

// findKey returns the shortest path to an input that is named like a key, or nil.
func (r *reader) findKey(arguments ast.ArgumentDefinitionList) []string {
	type input struct {
		path []string
		t    *ast.Type
	}
	var queue []input
	for _, argument := range arguments {
		queue = append(queue, input{[]string{argument.Name}, argument.Type})
	}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		path, def := queue[0].path, r.schema.Types[queue[0].t.Name()]
		if name := strings.ToLower(strings.ReplaceAll(path[len(path)-1], "_", "")); slices.Contains(keyNames, name) {
			return path
		}
		if !seen[def.Name] {
			seen[def.Name] = true
			for _, member := range def.Fields {
				queue = append(queue, input{append(slices.Clip(path), member.Name), member.Type})
			}
		}
	}
	return nil
}

// keyNames are what APIs call a key, in lower case and without underscores.
var keyNames = []string{"idempotencykey", "idempotencekey", "idempotentkey", "idempotencytoken", "idempotencyid"}

func hasDefault(value *ast.Value) bool { return value != nil && value.Kind != ast.NullValue }
