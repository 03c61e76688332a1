package stack

import (
	"context"
	"database/sql"
	"log/slog"

	"github.com/99designs/gqlgen/graphql"
	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gqlonce/gqlonce/step"
)

// RowsDDL creates the table in which each call commits one row.
const RowsDDL = `CREATE TABLE notes (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, item TEXT NOT NULL);`

// PoolSize is every stack's one pool, which its own records share.
const PoolSize = 20

const insertNote = `INSERT INTO notes (item) VALUES ($1) RETURNING CAST(id AS TEXT)`

// Save writes a row in a transaction, and returns its id.
type Save = func(ctx context.Context, item string) (string, error)

// SaveInStep commits the row in a step, or with no guard at all if journal is nil.
func SaveInStep(db *sql.DB, journal *step.Journal) Save {
	return func(ctx context.Context, item string) (id string, err error) {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return "", err
		}
		defer func() { _ = tx.Rollback() }()
		insert := func() (id string, err error) {
			err = tx.QueryRowContext(ctx, insertNote, item).Scan(&id)
			return id, err
		}
		if journal == nil {
			id, err = insert()
		} else {
			id, err = step.Tx(ctx, journal, tx, "note", insert)
		}
		if err != nil {
			return "", err
		}
		return id, tx.Commit()
	}
}

// SaveInDBOS commits the row in a DBOS workflow whose id is the request's key. DBOS is given the application's own pool,
// which lets it record the step in the same transaction.
func SaveInDBOS(url string) (Save, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = PoolSize
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	engine, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", SystemDBPool: pool, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	source, err := dbos.NewDataSource(engine, pool)
	if err != nil {
		return nil, err
	}
	workflow := func(ctx dbos.Context, item string) (string, error) {
		return dbos.RunAsTransaction(ctx, source, func(ctx context.Context, tx dbos.Tx) (id string, err error) {
			err = tx.QueryRow(ctx, insertNote, item).Scan(&id)
			return id, err
		})
	}
	dbos.RegisterWorkflow(engine, workflow)
	return func(ctx context.Context, item string) (string, error) {
		key := graphql.GetOperationContext(ctx).Headers.Get("Idempotency-Key")
		handle, err := dbos.RunWorkflow(engine, workflow, item, dbos.WithWorkflowID(key))
		if err != nil {
			return "", err
		}
		return handle.GetResult()
	}, dbos.Launch(engine)
}
