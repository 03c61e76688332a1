// Package recipes has the code that docs/steps.md shows for step.Tx with sqlc, ent and GORM. Each library has a resolver
// that begins its own transaction, and one that joins a transaction around the whole operation.
package recipes

import (
	"context"
	"database/sql"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
)

type txKey struct{}

// InTransaction is for srv.AroundResponses. It commits a mutation's transaction if the response has no error.
// Unlike the one in docs/transactions.md it tells the guard nothing, which under RERUN must be enough.
func InTransaction(db *sql.DB) graphql.ResponseMiddleware {
	return func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
		if !isMutation(ctx) {
			return next(ctx)
		}
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return graphql.ErrorResponse(ctx, "the database is unavailable")
		}
		defer func() { _ = tx.Rollback() }()
		response := next(context.WithValue(ctx, txKey{}, tx))
		switch {
		case response == nil: // A streaming transport asks until it gets nil.
			return nil
		case len(response.Errors) > 0:
			return &graphql.Response{Errors: response.Errors}
		case tx.Commit() != nil:
			return graphql.ErrorResponse(ctx, "the changes may not have been saved")
		}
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
