// Package middleware puts a guard in front of gqlgen mutations and HTTP handlers.
package middleware

import (
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql"
)

// settings are those of either adapter. The option types decide which adapter takes which.
type settings struct {
	wait time.Duration

	safeToSkip    []string
	allowUnmarked bool
	ignoreHeader  bool
	keepEvents    func(*guardedSchema) graphql.ExecutableSchema

	operation             string
	retention             time.Duration
	maxBody               int64
	rerun, required, ietf bool
}

// GraphQLOption changes a default of [GraphQL].
type GraphQLOption interface{ applyGraphQL(*settings) }

type graphQLOption func(*settings)

func (o graphQLOption) applyGraphQL(s *settings) { o(s) }

// HTTPOption changes a default of [HTTP].
type HTTPOption interface{ applyHTTP(*settings) }

type httpOption func(*settings)

func (o httpOption) applyHTTP(s *settings) { o(s) }

// Option suits both adapters.
type Option interface {
	GraphQLOption
	HTTPOption
}

// WithWait sets how long a call waits for a running duplicate before it gets IN_PROGRESS. For HTTP the default is not to
// wait. For GraphQL it is 10 seconds, because stock clients do not retry GraphQL errors.
func WithWait(d time.Duration) Option {
	set := func(s *settings) { s.wait = d }
	return struct {
		graphQLOption
		httpOption
	}{set, set}
}

// WithSafeToSkip names schema directives that a replay may skip, such as one that only logs.
// Never list one that decides who may call a field.
func WithSafeToSkip(directives ...string) GraphQLOption {
	return graphQLOption(func(s *settings) {
		for _, name := range directives {
			s.safeToSkip = append(s.safeToSkip, strings.TrimPrefix(name, "@"))
		}
	})
}

// WithUnmarkedMutations lets a document that has an Idempotency-Key header hold mutations with neither directive.
// They run unguarded. It is for a roll-out in which clients already send the header with every mutation.
func WithUnmarkedMutations() GraphQLOption {
	return graphQLOption(func(s *settings) { s.allowUnmarked = true })
}

// WithoutHeader ignores the Idempotency-Key header, so that only the argument carries a key.
func WithoutHeader() GraphQLOption {
	return graphQLOption(func(s *settings) { s.ignoreHeader = true })
}

// WithRerun lets a retry run again after a 5xx, 408, 425, 429 or a crash.
// It is only for a handler whose every effect is a step or carries a guard.DownstreamKey.
func WithRerun() HTTPOption { return httpOption(func(s *settings) { s.rerun = true }) }

// WithRetention replaces the guard's retention for these routes.
func WithRetention(d time.Duration) HTTPOption {
	return httpOption(func(s *settings) { s.retention = d })
}

// WithRequiredKey refuses a request that has no key, unless its method is safe.
func WithRequiredKey() HTTPOption { return httpOption(func(s *settings) { s.required = true }) }

// WithIETF answers as the IETF's Idempotency-Key draft does: application/problem+json, and 422 for a reused key.
func WithIETF() HTTPOption { return httpOption(func(s *settings) { s.ietf = true }) }

// WithMaxBodyBytes sets the largest body of a keyed request, which is held in memory. The default is 10 MiB.
func WithMaxBodyBytes(n int64) HTTPOption { return httpOption(func(s *settings) { s.maxBody = n }) }

// WithOperation names these routes in logs, metrics and records.
// The default is the pattern that the router matched, or else the method.
func WithOperation(name string) HTTPOption {
	return httpOption(func(s *settings) { s.operation = name })
}
