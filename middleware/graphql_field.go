package middleware

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

// fieldRun is one execution of a keyed field, and that field's context. Its three hooks nest, outermost first:
//
//	resolve  settles or replays, where the marshalled result is at hand
//	around   sees how the field's middleware and directives returned
//	begin    claims, inside all of those, so that they also run before a replay
type fieldRun struct {
	*keyedField
	shield
	operation *operation
	context   *graphql.FieldContext

	attempt adapter.Attempt
	refused *guard.Error
	stored  *storedAnswer   // set for a replay
	ran     *ranField       // set once there is an answer to store
	failure *gqlerror.Error // what the resolver returned, if it failed
	// returned is false after a panic.
	returned, failed bool
	// cancelled says that a resolver reported a cancellation. A presenter may hide that from the response's errors.
	cancelled atomic.Bool
	// These say how the resolvers directly under the field returned.
	childFailed, childAnswered atomic.Bool
}

type fieldKey struct{}

func (f *fieldRun) Value(key any) any {
	if key == (fieldKey{}) {
		return f
	}
	return f.shield.Value(key)
}

func (f *fieldRun) resolve(ctx context.Context, next graphql.RootResolver) graphql.Marshaler {
	defer func() {
		if f.attempt != nil && f.ran == nil {
			f.attempt.Close()
		}
	}()
	before := len(graphql.GetErrors(ctx))
	result := next(ctx)
	f.nameFailure()
	if f.attempt != nil && f.refused == nil {
		f.refused = refusalIn(f.attempt.Refusal())
	}

	switch {
	case f.refused != nil:
		return f.refuse()
	case f.attempt == nil:
		if !f.mutation.verified && f.returned && !f.failed {
			f.operation.errors = append(f.operation.errors, gqlerror.ErrorPathf(ast.Path{ast.PathName(f.field.Alias)},
				"%s answered without checking its idempotency key; the server's generated code may be out of date", f.field.Name))
		}
		return result
	case f.stored != nil:
		if !IsPlaceholder(f.context.Result) {
			return result // Middleware refused the call or replaced its result.
		}
		f.operation.errors = append(f.operation.errors, f.stored.errorsBeside(graphql.GetErrors(ctx)[before:])...)
		f.operation.note(f.field.Alias, true)
		return f.stored.result
	case !f.returned:
		return result
	}
	answer, result := startAnswer(result) // Marshalling can add errors, and can panic.
	f.finish(answer, graphql.GetErrors(ctx)[before:])
	return result
}

func (f *fieldRun) finish(answer []byte, errs gqlerror.List) {
	// What holds the request's own context, such as a dataloader outside GraphQLHandler, fails when the caller hangs up.
	// That error says nothing about the work, so it must not be what every retry gets.
	cancelled := f.cancelled.Load() || slices.ContainsFunc(errs, func(e *gqlerror.Error) bool { return isCancellation(e) })
	if cancelled && (interrupted(f) || f.attempt.Context().Err() != nil) {
		return
	}
	null := answer[0] != kindValue
	// A resolver may also fail by adding an error of its own and returning nil. A namespace fails if all its mutations do.
	failed := f.failed || null && slices.ContainsFunc(errs, func(e *gqlerror.Error) bool { return len(e.Path) == 1 }) ||
		f.mutation.namespace && f.mutation.Rerun && f.childFailed.Load() && !f.childAnswered.Load()
	f.ran = &ranField{fieldRun: f, answer: answer, errs: errs, failed: failed}
	if f.request.Deferral != nil {
		f.operation.held = append(f.operation.held, f.ran)
	}
	// Middleware may yet mask the errors, and a retry must not be told more than the first caller was.
	if f.request.Deferral == nil || len(errs) == 0 {
		f.ran.settle()
	}
}

// ranField is what a field's resolvers made.
type ranField struct {
	*fieldRun
	answer          []byte // without the errors
	errs            gqlerror.List
	failed, settled bool
}

func (f *ranField) settle() {
	if f.settled {
		return
	}
	f.settled = true
	defer f.attempt.Close()
	if whole, err := f.appendErrors(f.answer, f.errs); err == nil {
		f.attempt.Settle(adapter.Result{Answer: whole, Failed: f.failed, Partial: len(f.errs) > 0})
	}
}

// sees notes how one of the field's resolvers returned.
func (f *fieldRun) sees(fc *graphql.FieldContext, err error) {
	switch {
	case fc.Parent != f.context:
	case err == nil:
		f.childAnswered.Store(true)
	default:
		f.childFailed.Store(true)
	}
	if err != nil && isCancellation(err) {
		f.cancelled.Store(true)
	}
}

// isCancellation goes by the text too, because gRPC, dataloaders and SQL drivers often keep no more of the cause.
func isCancellation(err error) bool {
	text := err.Error()
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		slices.ContainsFunc(cancellations, func(phrase string) bool { return strings.Contains(text, phrase) })
}

var cancellations = []string{
	"context canceled", "context deadline exceeded", "canceling statement", "operation was canceled", "already been committed or rolled back",
}

func (f *fieldRun) around(ctx context.Context, fc *graphql.FieldContext, middleware graphql.FieldMiddleware, next graphql.Resolver) (value any, err error) {
	g := f.operation.schema.guard
	f.context, f.Context = fc, g.Expect(ctx, &f.request)
	defer func() {
		if f.returned || f.attempt != nil {
			return
		}
		// A directive that asks for a downstream key is stopped in this way if the request may not run.
		panicked := recover()
		if f.refused, _ = panicked.(*guard.Error); f.refused != nil {
			g.Refused(ctx, f.request.Operation, f.refused)
			value, err = placeholder{}, nil
		} else if panicked != nil {
			panic(panicked)
		}
	}()
	value, err = middleware(f, next)
	f.returned, f.failed = true, err != nil
	if f.refused != nil || f.stored != nil && f.stored.failure != nil {
		// Middleware has seen the error. The caller gets it as it is, which gqlgen's own way of adding it would not allow.
		return placeholder{}, nil
	}
	if err != nil && f.attempt != nil && f.stored == nil {
		err = f.own(err)
	}
	return value, err
}

// idempotent implements the directive.
func idempotent(ctx context.Context, next graphql.Resolver) (any, error) {
	if f, ok := ctx.Value(fieldKey{}).(*fieldRun); ok && f.context == graphql.GetFieldContext(ctx) {
		return f.begin(ctx, next)
	}
	return next(ctx)
}

func (f *fieldRun) begin(ctx context.Context, next graphql.Resolver) (any, error) {
	again := f.attempt != nil // Middleware may call the field twice, to retry a transaction.
	if !again && f.refused == nil {
		f.claim(ctx)
	}
	switch {
	case f.refused != nil:
		return placeholder{}, f.refused
	case f.stored != nil:
		return placeholder{}, f.stored.failure
	case again:
		ctx = f.attempt.Again(ctx)
	case !holdCancellation(ctx, f.attempt.Context()):
		// The caller left during the claim, and took its dataloaders with it. The answer would be broken for good.
		guard.NoEffect(f.attempt.Context())
		return nil, context.Canceled
	default:
		ctx = f.attempt.Context()
	}
	result, err := next(ctx)
	if f.refused = refusalIn(f.attempt.Refusal()); f.refused != nil {
		return placeholder{}, f.refused
	}
	return result, err
}

func (f *fieldRun) claim(ctx context.Context) {
	var err error
	if f.attempt, err = f.operation.schema.guard.Begin(ctx, f.request); err != nil {
		f.refused = refusalIn(err)
		return
	}
	if result, ok := f.attempt.Replay(); ok {
		if f.stored, err = f.decodeAnswer(result); err != nil {
			f.refused = unreadable(f.attempt)
		}
	}
}

func (f *fieldRun) refuse() graphql.Marshaler {
	f.operation.refuse(f.refused, f.field)
	if f.context.NonNull && !f.field.Definition.Type.NonNull {
		return graphql.RequiredNull
	}
	return graphql.Null
}

// IsPlaceholder reports whether the result that a directive or field middleware got from next stands for a replay or
// a refusal, for which no resolver ran. It comes with an error whenever the field will fail for the caller.
func IsPlaceholder(result any) bool {
	_, ok := result.(placeholder)
	return ok
}

// placeholder is what middleware gets in place of the model when no resolver ran. gqlgen passes a Marshaler
// through untouched, whereas nil would add an error of its own.
type placeholder struct{}

func (placeholder) MarshalGQL(w io.Writer) { graphql.Null.MarshalGQL(w) }
