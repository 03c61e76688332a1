package middleware

import (
	"context"
	"fmt"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
)

const (
	responseExtension = "idempotency"
	// codeSkipped is the error of a root field that did not run because an earlier one was refused.
	codeSkipped guard.Code = "IDEMPOTENCY_SKIPPED"
)

// operation is the execution of a mutation that has keyed fields. Its root fields run one after another,
// so only nested resolvers are concurrent.
type operation struct {
	schema   *guardedSchema
	context  *graphql.OperationContext
	next     graphql.ResponseHandler
	exchange *exchange // nil without GraphQLHandler

	fields    []*keyedField
	current   *fieldRun
	responded bool
	query     []byte // a digest of the document's text, once it is needed

	// errors are added to the response as they are: a replayed one has been presented once already.
	errors  gqlerror.List
	skipped *guard.Error // what the remaining fields get, after a refusal
	notes   map[string]fieldNote
	delivery
}

// fieldNote is a field's entry in the response's extension.
type fieldNote struct {
	Replayed bool `json:"replayed"`
}

// hook puts the operation inside the application's root-field middleware, and outside its field middleware.
func (op *operation) hook() {
	aroundRoot, aroundField, root := op.context.RootResolverMiddleware, op.context.ResolverMiddleware, op.schema.root[0]

	op.context.RootResolverMiddleware = func(ctx context.Context, next graphql.RootResolver) graphql.Marshaler {
		// A payload may lead back to the query root, whose fields come here too.
		if graphql.GetFieldContext(ctx).Object != root {
			return aroundRoot(ctx, next)
		}
		if op.responded { // The next dispatch has hooks of its own.
			op.superseded()
			return aroundRoot(ctx, next)
		}
		field := graphql.GetRootFieldContext(ctx).Field.Field
		at := slices.IndexFunc(op.fields, func(keyed *keyedField) bool { return keyed.field == field })
		switch {
		case op.skipped != nil:
			op.errors = append(op.errors, presentRefusal(op.skipped, field, true))
			return graphql.Null
		case at < 0:
			return aroundRoot(op.schema.guard.WithCall(ctx, responsePath), next)
		}
		return aroundRoot(ctx, func(ctx context.Context) graphql.Marshaler { return op.run(ctx, op.fields[at], next) })
	}
	op.context.ResolverMiddleware = func(ctx context.Context, next graphql.Resolver) (result any, err error) {
		f := op.current
		if f == nil {
			return aroundField(ctx, next)
		}
		fc := graphql.GetFieldContext(ctx)
		if fc.Object == root {
			result, err = f.around(ctx, fc, aroundField, next)
		} else {
			result, err = aroundField(ctx, next)
		}
		f.sees(fc, err)
		return result, err
	}
}

func (op *operation) run(ctx context.Context, keyed *keyedField, next graphql.RootResolver) graphql.Marshaler {
	if op.exchange != nil {
		op.startField(keyed)
	}
	op.current = &fieldRun{keyedField: keyed, operation: op}
	defer func() { op.current = nil }()
	return op.current.resolve(ctx, next)
}

// refuse reports a refusal, and stops the fields after it. They were written to follow this one, which has not
// run in this request and may still be running in another.
func (op *operation) refuse(refused *guard.Error, field *ast.Field) {
	op.errors = append(op.errors, presentRefusal(refused, field, false))
	op.skipped = &guard.Error{Code: refused.Code, Message: fmt.Sprintf(
		"This field did not run in this request, because %s was refused before it.", field.Alias)}
}

// respond runs inside every response interceptor, so that those which mask errors see the replayed ones.
func (op *operation) respond(ctx context.Context) *graphql.Response {
	if op.responded {
		op.streamed = true
		op.asksForMore()
		return op.next(ctx)
	}
	var response *graphql.Response
	defer func() {
		if op.responded = true; response == nil && op.deferral != nil {
			op.abandon()
		}
	}()
	if response = op.next(ctx); response == nil {
		return nil
	}
	response.Errors = append(response.Errors, op.errors...)
	if op.exchange != nil && len(op.notes) == len(op.fields) {
		op.exchange.markReplay()
	}
	var extension any = op.notes
	if len(op.held) > 0 {
		extension = op.deliver(ctx, response)
	}
	if op.notes != nil && graphql.GetExtension(ctx, responseExtension) == nil {
		graphql.RegisterExtension(ctx, responseExtension, extension)
	}
	return response
}

func (op *operation) note(alias string, replayed bool) {
	if op.notes == nil {
		op.notes = map[string]fieldNote{}
	}
	op.notes[alias] = fieldNote{replayed}
}
