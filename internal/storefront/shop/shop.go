// Package shop holds the reference storefront's rules and SQL.
//
// A method acts for the workspace in its context and sees no other, unless it is for the worker or the operator.
// Money moves in three stages, so that a crash after any of them is safe: a pending payment is committed with its
// downstream key, the processor is called with that key, and the outcome is recorded. Whoever finds a pending payment
// sends that one again and starts no other.
// A top-up and a text message go through the same stages. ClaimUnfinished finds what no retry came back for.
//
// Other work that a rerun must not repeat is a step, whose result is kept in the journal. CreateShipment has both kinds.
package shop

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"

	"github.com/google/uuid"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/step"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Shop is safe for concurrent use, also by several processes on one database.
type Shop struct {
	db        *database.DB
	journal   *step.Journal
	processor Processor
	carrier   Carrier
	sms       SMSCarrier
	mailer    Mailer
}

// New brings the shop's tables up to date. The shop must be closed before db is.
func New(ctx context.Context, db *database.DB, processor Processor, carrier Carrier, sms SMSCarrier, mailer Mailer) (*Shop, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	if err := db.Migrate(ctx, "shop", files); err != nil {
		return nil, err
	}
	journal, err := openJournal(ctx, db)
	if err != nil {
		return nil, err
	}
	return &Shop{db: db, journal: journal, processor: processor, carrier: carrier, sms: sms, mailer: mailer}, nil
}

// A step's result commits with the shop's own rows, so the journal is in the shop's database.
func openJournal(ctx context.Context, db *database.DB) (*step.Journal, error) {
	dialect := step.PostgreSQL
	if db.IsSQLite() {
		dialect = step.SQLite
	}
	if err := db.CreateTables(ctx, "steps", step.DDL(dialect)); err != nil {
		return nil, err
	}
	return step.New(ctx, db.DB, dialect)
}

// firstKey runs place, which checks a request and writes its row to table under a downstream key, as a step. It returns
// the key that the first attempt took, which the journal knows even if the guard's store has lost its records.
//
// A request that has its row is never checked again, even if the journal lacks it. A newer release may have stricter
// rules, and its refusal would tell the caller that nothing had happened.
func (s *Shop) firstKey(ctx context.Context, tx *sql.Tx, name, table string, place func(key string) error) (string, error) {
	return step.Tx(ctx, s.journal, tx, name, func() (string, error) {
		key := guard.DownstreamKey(ctx, name)
		var placed bool
		err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+table+` WHERE downstream_key = $1)`, key).Scan(&placed)
		if err != nil || placed {
			return key, err
		}
		return key, place(key)
	})
}

// commitFirstKey is firstKey in a transaction of its own.
func (s *Shop) commitFirstKey(ctx context.Context, name, table string, place func(tx *sql.Tx, key string) error) (key string, err error) {
	err = s.db.InTx(ctx, func(tx *sql.Tx) (err error) {
		key, err = s.firstKey(ctx, tx, name, table, func(key string) error { return place(tx, key) })
		return err
	})
	return key, err
}

// Close stops the journal's background work. It leaves the database open.
func (s *Shop) Close() { s.journal.Close() }

func newID(kind string) string {
	return kind + "_" + uuid.Must(uuid.NewV7()).String()
}
