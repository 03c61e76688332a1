package middleware

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/marked"
	"github.com/gqlonce/gqlonce/middleware/internal/canon"
)

// GraphQL returns schema with its @idempotent mutations guarded by g. Pass it the value that the generated
// NewExecutableSchema returns, which is left as it was, and serve the result.
//
// The error lists every wrong use of the directives, each with its cure.
func GraphQL(schema graphql.ExecutableSchema, g *guard.Guard, opts ...GraphQLOption) (graphql.ExecutableSchema, error) {
	s := &guardedSchema{settings: settings{wait: 10 * time.Second}, mutations: map[string]*mutation{}}
	for _, opt := range opts {
		opt.applyGraphQL(&s.settings)
	}
	if g == nil {
		return nil, errors.New("middleware.GraphQL: the guard is nil")
	}
	s.guard = g.Adapter()
	code, err := copyGenerated(schema)
	if err != nil {
		return nil, fmt.Errorf("middleware.GraphQL: %w", err)
	}

	policies, findings := marked.Read(schema.Schema(), s.safeToSkip...)
	var problems []error
	faulty := map[string]bool{}
	for _, finding := range findings {
		problems, faulty[finding.Subject] = append(problems, finding), true
	}
	if root := schema.Schema().Mutation; root != nil {
		s.root, s.part, s.reads = []string{root.Name}, nestedPath(root.Name), onlyReads(root.Name)
		probe := newProbe(code, s.safeToSkip)
		for _, field := range root.Fields {
			policy, isMarked := policies[field.Name]
			if !isMarked || faulty[root.Name+"."+field.Name] {
				continue
			}
			m := newMutation(field, policy)
			if s.mutations[field.Name] = m; policy.Keyed {
				m.verified, err = probe.verify(root, field)
				problems = append(problems, err)
			}
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("middleware.GraphQL: the schema cannot be guarded:\n%w", err)
	}

	code.setSchema(marked.Augment(schema.Schema(), policies))
	code.setDirective(marked.Idempotent, idempotent)
	code.setDirective(marked.NaturallyIdempotent, func(ctx context.Context, next graphql.Resolver) (any, error) { return next(ctx) })
	s.ExecutableSchema, s.hasher = code.ExecutableSchema, canon.New(code.Schema())
	return s.withEvents()
}

type guardedSchema struct {
	graphql.ExecutableSchema
	settings
	guard     adapter.Guard
	hasher    *canon.Hasher
	root      []string // the mutation root's name, as field collection takes it
	part      func(context.Context) string
	reads     func(context.Context) bool
	mutations map[string]*mutation
}

// mutation is a marked field of the mutation root.
type mutation struct {
	marked.Policy
	name    string
	ignored canon.Paths
	// namespace says that the field has no input of its own, so what it does lies in its selection.
	namespace bool
	// verified says that start-up saw the generated code call @idempotent.
	verified bool
}

func newMutation(field *ast.FieldDefinition, policy marked.Policy) *mutation {
	m := &mutation{Policy: policy, name: field.Name, ignored: canon.Paths{marked.KeyArgument: nil}}
	m.namespace = marked.IsNamespace(field, policy.Key)
	for _, path := range policy.Ignore {
		m.ignored.Add(path...)
	}
	return m
}

// Exec hooks into an operation only if it has a keyed call. Any other mutation is one call without a key.
func (s *guardedSchema) Exec(ctx context.Context) graphql.ResponseHandler {
	oc := graphql.GetOperationContext(ctx)
	if oc.Operation.Operation != ast.Mutation {
		return s.ExecutableSchema.Exec(ctx)
	}
	roots := graphql.CollectFields(oc, oc.Operation.SelectionSet, s.root)
	fields, refused := s.plan(ctx, oc, roots)
	if refused != nil {
		return graphql.OneShot(&graphql.Response{Errors: gqlerror.List{refused}})
	}
	if len(fields) == 0 {
		next, part := s.ExecutableSchema.Exec(ctx), responsePath
		if len(roots) == 1 {
			part = s.part
		}
		return func(ctx context.Context) *graphql.Response { return next(s.guard.WithCall(ctx, part)) }
	}
	op := &operation{schema: s, context: oc, fields: fields}
	// The response of an operation that a resolver runs goes to that resolver, and is never seen on the way out.
	if graphql.GetFieldContext(ctx) == nil {
		op.exchange, _ = ctx.Value(exchangeKey{}).(*exchange)
	}
	op.hook()
	op.next = s.ExecutableSchema.Exec(ctx)
	return op.respond
}

// responsePath tells apart all the resolvers of an operation.
func responsePath(ctx context.Context) string { return graphql.GetPath(ctx).String() }

// nestedPath tells the resolvers under a root field apart, such as two mutations in a namespace, by their response
// paths. Those are part of the fingerprint, whereas the root's alias is not.
func nestedPath(root string) func(context.Context) string {
	return func(ctx context.Context) string {
		field := graphql.GetFieldContext(ctx)
		top := field
		for top != nil && top.Object != root {
			top = top.Parent
		}
		if top == field || top == nil {
			return ""
		}
		return field.Path()[len(top.Path()):].String()
	}
}

// onlyReads finds the nested resolvers that take no arguments, whose paths are therefore not part of the intent.
func onlyReads(root string) func(context.Context) bool {
	return func(ctx context.Context) bool {
		field := graphql.GetFieldContext(ctx)
		return field != nil && field.Object != root && field.Field.Field != nil && len(field.Field.Definition.Arguments) == 0
	}
}
