// Package database opens and migrates the storefront's SQLite and PostgreSQL databases.
// Any number of processes may do so at the same moment.
package database

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// DB is a connection pool. SQL with $1 placeholders runs on both kinds.
type DB struct {
	*sql.DB
	// Location says where the data is, without credentials.
	Location string

	dialect goose.Dialect
	// begin, if there is one, is the first statement of each transaction.
	begin string
	// exclusively runs f while no other process is inside it for the same database.
	exclusively func(ctx context.Context, f func() error) error
}

// Migrate applies the .sql files in the root of files, which may be nil, and then the extra migrations.
// Each component has a history of its own, so components can share a database or not.
func (db *DB) Migrate(ctx context.Context, component string, files fs.FS, extra ...*goose.Migration) error {
	err := db.exclusively(ctx, func() error {
		provider, err := goose.NewProvider(db.dialect, db.DB, files,
			goose.WithTableName(component+"_migrations"), goose.WithGoMigrations(extra...))
		if err != nil {
			return err
		}
		_, err = provider.Up(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("migrate the %s tables in %s: %w", component, db.Location, err)
	}
	return nil
}

// CreateTables runs ddl as the only migration of one of the library's components.
func (db *DB) CreateTables(ctx context.Context, component, ddl string) error {
	create := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, ddl)
		return err
	}}
	return db.Migrate(ctx, component, nil, goose.NewGoMigration(1, create, nil))
}

// IsSQLite reports whether the database is SQLite. Any other is PostgreSQL.
func (db *DB) IsSQLite() bool { return db.dialect == goose.DialectSQLite3 }

// InTx commits what f wrote if it returns nil, and rolls it back otherwise.
// f must use tx alone: the pool may have no other connection.
func (db *DB) InTx(ctx context.Context, f func(tx *sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if db.begin != "" {
		if _, err := tx.ExecContext(ctx, db.begin); err != nil {
			return err
		}
	}
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Querier is a pool or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Select returns a T for each row, scanned into the fields that columns points to.
func Select[T any](ctx context.Context, q Querier, columns func(*T) []any, query string, args ...any) ([]*T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []*T
	for rows.Next() {
		row := new(T)
		if err := rows.Scan(columns(row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
