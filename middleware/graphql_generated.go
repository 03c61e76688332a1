package middleware

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
)

// generated is a copy of a value that gqlgen generated, whose type is graphql.ExecutableSchemaState of the
// application's own types. Reflection on its exported fields is what spares applications any wiring.
type generated struct {
	graphql.ExecutableSchema
	state reflect.Value
}

// directiveFunc is a directive without its parent object and arguments.
type directiveFunc func(ctx context.Context, next graphql.Resolver) (any, error)

func copyGenerated(schema graphql.ExecutableSchema) (generated, error) {
	state := reflect.ValueOf(schema)
	ok := state.Kind() == reflect.Pointer && !state.IsNil() && state.Elem().Kind() == reflect.Struct
	for _, name := range []string{"SchemaData", "Resolvers", "Directives"} {
		ok = ok && state.Elem().FieldByName(name).CanSet()
	}
	if !ok {
		return generated{}, fmt.Errorf("a %T is not what NewExecutableSchema returns: pass that value itself, "+
			"wrap the result if you need to, and generate it with gqlgen v0.17.91 or later", schema)
	}
	return generated{schema, state.Elem()}.copy(), nil
}

func (g generated) copy() generated {
	copied := reflect.New(g.state.Type())
	copied.Elem().Set(g.state)
	return generated{copied.Interface().(graphql.ExecutableSchema), copied.Elem()}
}

func (g generated) setSchema(schema *ast.Schema) {
	g.state.FieldByName("SchemaData").Set(reflect.ValueOf(schema))
}

func (g generated) dropResolvers() { g.state.FieldByName("Resolvers").SetZero() }

// setDirective implements a directive whatever its signature, and reports whether the code has a place for it.
func (g generated) setDirective(name string, f directiveFunc) bool {
	slot := g.state.FieldByName("Directives").FieldByName(strings.ToUpper(name[:1]) + name[1:])
	if !slot.CanSet() {
		return false
	}
	// A call through reflection costs more than all else that a call without a key pays, so our own two signatures are spared it.
	plain := withPlainStrings(slot.Type())
	for _, direct := range [...]reflect.Value{
		reflect.ValueOf(func(ctx context.Context, _ any, next graphql.Resolver, _ string) (any, error) { return f(ctx, next) }),
		reflect.ValueOf(func(ctx context.Context, _ any, next graphql.Resolver, _ bool, _ *string, _ string, _ []string, _ *string) (any, error) {
			return f(ctx, next)
		}),
	} {
		if direct.Type() == plain {
			reflect.NewAt(plain, slot.Addr().UnsafePointer()).Elem().Set(direct)
			return true
		}
	}
	slot.Set(reflect.MakeFunc(slot.Type(), func(args []reflect.Value) []reflect.Value {
		ctx, _ := reflect.TypeAssert[context.Context](args[0])
		next, _ := reflect.TypeAssert[graphql.Resolver](args[2])
		value, err := f(ctx, next)
		return []reflect.Value{reflect.ValueOf(&value).Elem(), reflect.ValueOf(&err).Elem()}
	}))
	return true
}

// withPlainStrings returns a function's type with string in place of each generated enum, which we cannot name.
// Such an enum is laid out and passed as a string is, so a function of one type can stand for the other.
func withPlainStrings(function reflect.Type) reflect.Type {
	in := slices.Collect(function.Ins())
	for i, parameter := range in {
		if parameter.Kind() == reflect.String {
			in[i] = reflect.TypeFor[string]()
		}
	}
	return reflect.FuncOf(in, slices.Collect(function.Outs()), function.IsVariadic())
}
