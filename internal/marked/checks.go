package marked

import (
	"maps"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

// inert are gqlgen's own directives, which act only when code is generated.
var inert = []string{"goModel", "goField", "goTag", "goEnum", "goExtraField", "inlineArguments", "subscriptionContext"}

func (r *reader) checkDeclarations() {
	if r.schema.Directives[Idempotent] == nil {
		r.about("@"+Idempotent, r.schema.Query.Position)("it is not declared; copy directives/idempotency.graphqls beside your schema and regenerate")
	}
	known := map[string][]string{Idempotent: {"required", "retention", "onFailure", "ignore", "key"}, NaturallyIdempotent: {"by"}}
	for _, name := range []string{Idempotent, NaturallyIdempotent} {
		declared := r.schema.Directives[name]
		if declared == nil {
			continue
		}
		report := r.about("@"+name, declared.Position)
		if declared.IsRepeatable || !slices.Equal(declared.Locations, []ast.DirectiveLocation{ast.LocationFieldDefinition}) {
			report("it must be declared on FIELD_DEFINITION only; copy directives/idempotency.graphqls again")
		}
		for _, argument := range declared.Arguments {
			if !slices.Contains(known[name], argument.Name) {
				report("it has no argument %q; copy directives/idempotency.graphqls again", argument.Name)
			}
		}
	}
}

// checkPlacement finds directives that would guard nothing, and ways to reach a mutation unguarded.
func (r *reader) checkPlacement(def *ast.Definition, anyMarked bool) {
	for _, field := range def.Fields {
		report := r.about(def.Name+"."+field.Name, field.Position)
		for _, directive := range field.Directives {
			if ours(directive.Name) && def != r.schema.Mutation {
				report("@%s belongs on a field of the mutation root; for mutations under a namespace, mark the namespace's field", directive.Name)
			}
		}
		if anyMarked && field.Type.Name() == r.schema.Mutation.Name {
			report("it returns the mutation root, through which mutations would run unguarded; give it a type of its own")
		}
	}
	if anyMarked && slices.Contains(def.Types, r.schema.Mutation.Name) {
		r.about(def.Name, def.Position)("it includes the mutation root, through which mutations would run unguarded")
	}
}

// checkSkipped finds the directives that run inside @idempotent, and so not for a replay.
// gqlgen runs the return type's directives innermost, then the field's from first to last.
func (r *reader) checkSkipped(field *ast.FieldDefinition, report reporter) {
	returned := r.schema.Types[field.Type.Name()]
	if returned == r.schema.Query || returned == r.schema.Subscription {
		report("gqlgen runs no directive on a field that returns a root type; return a type of its own")
	}
	at := slices.IndexFunc(field.Directives, func(d *ast.Directive) bool { return d.Name == Idempotent })
	for _, directive := range field.Directives[:at] {
		if r.matters(directive) {
			report("a replay would skip @%s, which is written before @idempotent; write @idempotent first, or list it in middleware.WithSafeToSkip", directive.Name)
		}
	}
	for _, directive := range returned.Directives {
		where := r.schema.Directives[directive.Name].Locations
		runs := !slices.Contains(where, ast.LocationInputObject) &&
			(slices.Contains(where, ast.LocationObject) || slices.Contains(where, ast.LocationFieldDefinition))
		repeated := slices.ContainsFunc(field.Directives[at:], func(d *ast.Directive) bool { return r.same(d, directive) })
		if runs && !repeated && r.matters(directive) {
			report("a replay would skip @%s on the type %s; repeat it after @idempotent with the same arguments, or list it in middleware.WithSafeToSkip", directive.Name, returned.Name)
		}
	}
}

// matters reports whether skipping a directive could skip a check. Built-in ones, federation's too, run no code.
func (r *reader) matters(directive *ast.Directive) bool {
	at := r.schema.Directives[directive.Name].Position
	builtIn := at != nil && at.Src != nil && at.Src.BuiltIn
	return !builtIn && !ours(directive.Name) && !slices.Contains(inert, directive.Name) && !slices.Contains(r.safeToSkip, directive.Name)
}

func (r *reader) same(a, b *ast.Directive) bool {
	return a.Name == b.Name &&
		maps.EqualFunc(r.arguments(a), r.arguments(b), func(x, y *ast.Value) bool { return x.String() == y.String() })
}
