package shop

import (
	"context"
	"database/sql"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/guard"
)

type txKey struct{}

// InTransaction is for srv.AroundResponses. Resolvers find the transaction in their context.
func InTransaction(db *sql.DB) graphql.ResponseMiddleware {
	return func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
		if !isMutation(ctx) {
			return next(ctx)
		}
		tx, err := db.BeginTx(context.WithoutCancel(ctx), nil) // A hang-up must not roll it back.
		if err != nil {
			return graphql.ErrorResponse(ctx, "the database is unavailable, and nothing ran")
		}
		defer func() { _ = tx.Rollback() }()
		ctx, answers := guard.Defer(ctx)
		defer answers.Close() // After a panic or a failed commit, the outcome is unknown.

		response := next(context.WithValue(ctx, txKey{}, tx))
		if response == nil { // A streaming transport asks until it gets nil.
			return nil
		}
		if len(response.Errors) > 0 {
			_ = tx.Rollback()
			answers.Rollback() // The retry runs.
			return &graphql.Response{Errors: response.Errors}
		}
		if err := tx.Commit(); err != nil {
			return graphql.ErrorResponse(ctx, "the changes may not have been saved")
		}
		answers.Commit()
		return response
	}
}

func isMutation(ctx context.Context) bool {
	if !graphql.HasOperationContext(ctx) {
		return false
	}
	operation := graphql.GetOperationContext(ctx).Operation
	return operation != nil && operation.Operation == ast.Mutation
}
