// Package queries has the shape of the code that sqlc generates for database/sql.
package queries

import (
	"context"
	"database/sql"
)

// DBTX is a pool or a transaction.
type DBTX interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Queries runs the application's statements.
type Queries struct{ db DBTX }

// New returns queries that run on db.
func New(db DBTX) *Queries { return &Queries{db: db} }

// WithTx returns queries that run in tx.
func (q *Queries) WithTx(tx *sql.Tx) *Queries { return &Queries{db: tx} }

// CreateOrder returns the new order's id.
func (q *Queries) CreateOrder(ctx context.Context, customer string) (id int, err error) {
	err = q.db.QueryRowContext(ctx, `INSERT INTO orders (customer) VALUES ($1) RETURNING id`, customer).Scan(&id)
	return id, err
}
