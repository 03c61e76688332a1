package middleware

import (
	"context"
	"errors"
	"reflect"

	"github.com/99designs/gqlgen/graphql"
)

// Newer releases of gqlgen generate one more method for a schema that uses @subscriptionContext, and look for it on the
// schema that is served. Its result has a type that older releases lack, so this package cannot name that type and
// still compile with them. The application names it instead.

// eventSource is a generated schema that uses @subscriptionContext.
type eventSource[H any] interface {
	ExecWithEventContext(context.Context) H
}

// WithEventContext keeps @subscriptionContext working, and is required for a schema that uses it.
// Write it as WithEventContext[graphql.ResponseHandlerWithContext]().
func WithEventContext[H ~func(context.Context) (context.Context, *graphql.Response)]() GraphQLOption {
	return graphQLOption(func(s *settings) {
		s.keepEvents = func(guarded *guardedSchema) graphql.ExecutableSchema {
			if source, ok := guarded.ExecutableSchema.(eventSource[H]); ok {
				return eventSchema[H]{guarded, source}
			}
			return guarded
		}
	})
}

type eventSchema[H any] struct {
	*guardedSchema
	eventSource[H]
}

// withEvents returns the schema to serve. It refuses one whose events would silently lose their contexts.
func (s *guardedSchema) withEvents() (graphql.ExecutableSchema, error) {
	var served graphql.ExecutableSchema = s
	if s.keepEvents != nil {
		served = s.keepEvents(s)
	}
	hasEvents := func(schema graphql.ExecutableSchema) bool {
		return reflect.ValueOf(schema).MethodByName("ExecWithEventContext").IsValid()
	}
	if hasEvents(s.ExecutableSchema) && !hasEvents(served) {
		return nil, errors.New("middleware.GraphQL: the schema uses @subscriptionContext; " +
			"pass middleware.WithEventContext[graphql.ResponseHandlerWithContext]()")
	}
	return served, nil
}
