package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

// postgresConnections bounds each of a server's pools, so that two servers fit PostgreSQL's default of 100.
const postgresConnections = 8

// OpenPostgres connects to the database at url. Its errors do not quote the URL.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), errors.New("an option is not valid"))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(setUpSession))
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	if err := pool.PingContext(ctx); err != nil {
		pool.Close()
		return nil, err
	}

	db := &DB{
		DB:       pool,
		Location: fmt.Sprintf("PostgreSQL %s:%d/%s", config.Host, config.Port, config.Database),
		dialect:  goose.DialectPostgres,
		// The shop locks a row and then reads what the lock's last holder wrote, which a snapshot would hide.
		begin: sqldb.Dialect(sqldb.PostgreSQL).SQL("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT {durable}"),
	}
	// goose's own lock polls, and is taken only after its version table has been created.
	db.exclusively = func(ctx context.Context, f func() error) error {
		return db.InTx(ctx, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtext('gqlonce migrations'))"); err != nil {
				return err
			}
			return f()
		})
	}
	return db, nil
}

// setUpSession gives statements outside [DB.InTx] the settings that it has. A pooler's sessions serve other programs
// too, so they are left alone; a pooler shows itself by reporting a process id that is not the server's.
func setUpSession(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, fmt.Sprintf(sqldb.Dialect(sqldb.PostgreSQL).SQL(`SELECT
set_config('default_transaction_isolation', 'read committed', false),
set_config('synchronous_commit', {synchronous}, false) WHERE pg_backend_pid() = %d`), conn.PgConn().PID()))
	return err
}
