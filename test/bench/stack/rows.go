package stack

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"strconv"

	"github.com/99designs/gqlgen/graphql"
	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gqlonce/gqlonce/step"
)

// RowsDDL creates the table in which calls commit their rows.
const RowsDDL = `CREATE TABLE notes (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, item TEXT NOT NULL);`

// PoolSize is every stack's one pool, which its own records share.
const PoolSize = 20

const insertNote = `INSERT INTO notes (item) VALUES ($1) RETURNING CAST(id AS TEXT)`

// Save has a note's effects, and returns its id.
type Save = func(ctx context.Context, item string) (string, error)

// Work is the effects of one call.
type Work struct {
	// Rows is how many it commits, each in a transaction of its own. With none it calls a service that answers at once.
	Rows int
}

func callService(context.Context) (string, error) { return rand.Text(), nil }

// each calls commit for each row, and returns the last id.
func (w Work) each(commit func(name string) (string, error)) (id string, err error) {
	for n := 0; n < w.Rows && err == nil; n++ {
		id, err = commit("note " + strconv.Itoa(n))
	}
	return id, err
}

// InSteps has each effect in a step, or with no guard at all if journal is nil.
func (w Work) InSteps(db *sql.DB, journal *step.Journal) Save {
	return func(ctx context.Context, item string) (string, error) {
		switch {
		case w.Rows > 0:
			return w.each(func(name string) (string, error) { return commitRow(ctx, db, journal, name, item) })
		case journal == nil:
			return callService(ctx)
		}
		return step.Once(ctx, journal, "service", callService)
	}
}

func commitRow(ctx context.Context, db *sql.DB, journal *step.Journal, name, item string) (id string, err error) {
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
		id, err = step.Tx(ctx, journal, tx, name, insert)
	}
	if err != nil {
		return "", err
	}
	return id, tx.Commit()
}

// InDBOS has the effects in a DBOS workflow whose id is the request's key. DBOS is given the application's own pool,
// which lets it record a step in the same transaction.
func (w Work) InDBOS(url string) (Save, error) {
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
		if w.Rows == 0 {
			return dbos.RunAsStep(ctx, callService)
		}
		return w.each(func(string) (string, error) {
			return dbos.RunAsTransaction(ctx, source, func(ctx context.Context, tx dbos.Tx) (id string, err error) {
				err = tx.QueryRow(ctx, insertNote, item).Scan(&id)
				return id, err
			})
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
