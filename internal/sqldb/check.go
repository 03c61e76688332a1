package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
)

// unfitError is a fault of the database that waiting will not cure.
type unfitError struct{ error }

func (e *unfitError) Unwrap() error { return e.error }

// The statements return the name of a fault, or "". PostgreSQL's also sees whether the driver has prepared it under
// a hash of its text, as pgx does. In any session, such a name means this statement or none.
const (
	checkSQLite = `SELECT CASE
WHEN (SELECT file FROM pragma_database_list WHERE name = 'main') = '' THEN 'memory'
WHEN (SELECT journal_mode FROM pragma_journal_mode) IN ('off', 'memory') THEN 'journal'
ELSE '' END, FALSE WHERE $1 <> ''`

	checkPostgreSQL = `SELECT CASE
WHEN current_setting('transaction_read_only') = 'on' THEN 'standby'
WHEN current_setting('fsync') = 'off' THEN 'fsync'
WHEN (SELECT relpersistence FROM pg_class WHERE oid = to_regclass(CAST($1 AS TEXT))) <> 'p' THEN 'unlogged'
ELSE '' END, EXISTS (SELECT FROM pg_prepared_statements WHERE statement = current_query() AND name ~ '[0-9a-f]{32}')`
)

var process = rand.Text()

// faults give the cause and the cure of each. The argument is the table.
var faults = map[string]string{
	"memory":   "%s is in a SQLite database that ends with its connection: open a file",
	"journal":  "a crash can corrupt %s, because SQLite's journal is not on disk: set journal_mode=WAL",
	"standby":  "%s is on a standby or in a read-only session: connect to the primary, as a user who may write",
	"fsync":    "a power cut can lose or corrupt %s, because PostgreSQL has fsync=off: set fsync=on and reload it",
	"unlogged": "a crash empties %[1]s, because it is not logged: run ALTER TABLE %[1]s SET LOGGED",
}

// check refuses a database that lacks the tables or is known to forget, and learns how the driver sends statements.
func (d *DB) check(ctx context.Context, conn *sql.Conn) outcome {
	d.named.Store(false) // So the check itself runs in a transaction.
	var fault string
	var named bool
	o := d.transact(ctx, conn, false, func(t *Tx) (err error) {
		for _, table := range d.config.Tables {
			if fault, named, err = t.inspect(table); err != nil || fault != "" && !d.config.AllowDataLoss {
				return err
			}
		}
		fault = ""
		return nil
	})
	name, state := d.config.Package, State(o.err)
	// Class 42 is a missing table or privilege. PostgreSQL's other errors may pass, and SQLite gives no state.
	lasting := o.err != nil && !d.learn(o.err) && (state == "" || strings.HasPrefix(state, "42"))
	switch o.inDoubt = false; {
	case lasting && !o.broken && ctx.Err() == nil:
		o.err = &unfitError{fmt.Errorf("%s: it needs the tables that %[1]s.DDL creates, and SQLite must be 3.42 or later: %w", name, o.err)}
	case o.err == nil && fault != "":
		o.err = &unfitError{fmt.Errorf("%s: %s (for development, %[1]s has AllowDataLoss)", name, fault)}
	case o.err == nil:
		d.named.Store(named)
	}
	return o
}

// Fault says how the database may lose what is in a table, with the cure, or returns "".
func (d *DB) Fault(ctx context.Context, table string) (string, error) {
	var fault string
	err := d.Single(ctx, func(t *Tx) (err error) {
		fault, _, err = t.inspect(table)
		return err
	})
	if err != nil {
		return "", err
	}
	return fault, nil
}

func (t *Tx) inspect(table string) (fault string, named bool, err error) {
	if _, err := t.Exec("SELECT {now} FROM " + table + " LIMIT 0"); err != nil {
		return "", false, fmt.Errorf("cannot read %s: %w", table, err)
	}
	// The comment tells our statement from one that another program left in a pooler's session.
	statement := checkPostgreSQL + " /* " + process + " */"
	if t.dialect == SQLite {
		statement = checkSQLite
	}
	_, err = Select(t, func(*struct{}) []any { return []any{&fault, &named} }, statement, table)
	if err != nil || fault == "" {
		return "", named, err
	}
	return fmt.Sprintf(faults[fault], table), named, nil
}
