package middleware

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/marked"
)

// probe finds generated code that is older than its schema. gqlgen embeds schema files, so a new @idempotent
// shows in the schema at the next build, while the code that calls it appears only after generating.
//
// It executes each field on a copy that has no resolvers and whose directives only note their names.
type probe struct {
	code       generated
	safeToSkip []string
	wired      bool
	called     []string
}

type probeKey struct{}

func newProbe(code generated, safeToSkip []string) *probe {
	p := &probe{code: code.copy(), safeToSkip: safeToSkip}
	p.code.dropResolvers()
	for name := range code.Schema().Directives {
		found := p.code.setDirective(name, func(ctx context.Context, next graphql.Resolver) (any, error) {
			p.called = append(p.called, name)
			return next(ctx)
		})
		p.wired = p.wired || found && name == marked.Idempotent
	}
	return p
}

// verify reports whether the field's code was seen to call @idempotent in the right place.
// It cannot tell if a directive that gqlgen.yml implements turns the probe away.
func (p *probe) verify(root *ast.Definition, field *ast.FieldDefinition) (bool, error) {
	stale := func(cause string) (bool, error) {
		return false, marked.Finding{
			File: field.Position.Src.Name, Line: field.Position.Line, Subject: root.Name + "." + field.Name,
			Message: cause + "; run gqlgen generate",
		}
	}
	if !p.wired {
		return stale("the generated code has no @idempotent; remove any skip_runtime or implementation for it from gqlgen.yml")
	}
	p.called = nil
	reached := p.execute(root, field)
	at := slices.Index(p.called, marked.Idempotent)
	if at < 0 {
		if reached {
			return stale("the generated code does not call @idempotent")
		}
		return false, nil
	}
	for _, name := range p.called[at+1:] {
		if name != marked.NaturallyIdempotent && !slices.Contains(p.safeToSkip, name) && !slices.Contains(p.called[:at], name) {
			return stale(fmt.Sprintf("the generated code calls @%s inside @idempotent, so a replay would skip it", name))
		}
	}
	return true, nil
}

// execute reports whether the field got as far as its resolver, whose absence is a panic.
func (p *probe) execute(root *ast.Definition, field *ast.FieldDefinition) (reached bool) {
	defer func() { reached = recover() != nil || reached }() // for omit_panic_handler
	recovered := func(ctx context.Context, _ any) error {
		// gqlgen recovers with the innermost context only once the directives have all passed it on.
		reached = ctx.Value(probeKey{}) != nil
		return errors.New("no resolver")
	}
	selection := &ast.Field{Alias: field.Name, Name: field.Name, ObjectDefinition: root, Definition: &ast.FieldDefinition{Type: field.Type}}
	ctx := graphql.WithOperationContext(context.Background(), &graphql.OperationContext{
		Doc:         &ast.QueryDocument{},
		Operation:   &ast.OperationDefinition{Operation: ast.Mutation, SelectionSet: ast.SelectionSet{selection}},
		RecoverFunc: recovered,
		ResolverMiddleware: func(ctx context.Context, next graphql.Resolver) (any, error) {
			return next(context.WithValue(ctx, probeKey{}, true))
		},
		RootResolverMiddleware: func(ctx context.Context, next graphql.RootResolver) graphql.Marshaler { return next(ctx) },
	})
	ctx = graphql.WithResponseContext(ctx, graphql.DefaultErrorPresenter, recovered)
	p.code.Exec(ctx)(ctx)
	return reached
}
