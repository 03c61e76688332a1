package step_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// app is an application with one key, whose orders are the rows that carry that key.
type app struct {
	*testing.T
	db      *sql.DB
	dialect step.Dialect
	journal *step.Journal
	config  guard.Config
	guard   *guard.Guard
	key     string
}

func open(t *testing.T, driver, address string, dialect step.Dialect) *sql.DB {
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = step.New(t.Context(), db, dialect)
	require.ErrorContains(t, err, "step.DDL", "a missing table stops start-up")
	_, err = db.Exec(step.DDL(dialect) + step.DDL(dialect) + `CREATE TABLE orders (id TEXT, request TEXT)`)
	require.NoError(t, err)
	return db
}

func newApp(t *testing.T, db *sql.DB, dialect step.Dialect) *app {
	journal, err := step.New(t.Context(), db, dialect)
	require.NoError(t, err)
	t.Cleanup(journal.Close)
	a := &app{T: t, db: db, dialect: dialect, journal: journal, key: rand.Text()}
	a.config = guard.Config{Scope: func(context.Context) string { return "ada" }, Logger: new(zerolog.Nop())}
	a.loseStore()
	return a
}

// onEachDatabase runs each test on PostgreSQL and on SQLite.
func onEachDatabase(t *testing.T, tests map[string]func(*app)) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "app.db") + "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)"
	databases := map[step.Dialect]*sql.DB{step.SQLite: open(t, "sqlite", file, step.SQLite)}
	if !testing.Short() {
		databases[step.PostgreSQL] = open(t, "pgx", testserver.Postgres(t), step.PostgreSQL)
	}
	for dialect, db := range databases {
		for name, test := range tests {
			t.Run(string(dialect)+"/"+name, func(t *testing.T) { test(newApp(t, db, dialect)) })
		}
	}
}

// loseStore starts a guard that has never seen the key.
func (a *app) loseStore() {
	a.config.Store = memstore.New()
	var err error
	a.guard, err = guard.New(a.config)
	require.NoError(a, err)
}

func (a *app) request(input string) adapter.Request {
	return adapter.Request{Key: a.key, Fingerprint: sha256.Sum256([]byte(input)), Rerun: true}
}

// attempt runs work and then crashes. It returns what the caller would have got: the result, a refusal's code or an error.
func (a *app) attempt(work func(context.Context) (string, error)) string {
	return a.attemptOf(a.request("input"), work)
}

func (a *app) attemptOf(request adapter.Request, work func(context.Context) (string, error)) string {
	attempt, refused := a.guard.Adapter().Begin(a.Context(), request)
	if refused != nil {
		return codeOf(refused)
	}
	defer attempt.Close()
	result, err := work(attempt.Context())
	switch {
	case attempt.Refusal() != nil:
		assert.ErrorIs(a, err, attempt.Refusal())
		return codeOf(attempt.Refusal())
	case err != nil:
		return err.Error()
	}
	return result
}

func codeOf(refusal error) string {
	refused, _ := errors.AsType[*guard.Error](refusal)
	return string(refused.Code)
}

func (a *app) begin(level sql.IsolationLevel) *sql.Tx {
	tx, err := a.db.BeginTx(a.Context(), &sql.TxOptions{Isolation: level})
	require.NoError(a, err)
	return tx
}

func (a *app) insert(tx *sql.Tx) (string, error) {
	id := rand.Text()
	_, err := tx.Exec(`INSERT INTO orders VALUES ($1, $2)`, id, a.key)
	return id, err
}

func (a *app) orderIn(ctx context.Context, tx *sql.Tx) (string, error) {
	return step.Tx(ctx, a.journal, tx, "order", func() (string, error) { return a.insert(tx) })
}

// inTx commits unless work fails.
func (a *app) inTx(work func(*sql.Tx) (string, error)) (string, error) {
	tx := a.begin(sql.LevelDefault)
	defer func() { _ = tx.Rollback() }()
	result, err := work(tx)
	if err != nil {
		return "", err
	}
	return result, tx.Commit()
}

func (a *app) order(ctx context.Context) (string, error) {
	return a.inTx(func(tx *sql.Tx) (string, error) { return a.orderIn(ctx, tx) })
}

func (a *app) count(query string, args ...any) (n int) {
	require.NoError(a, a.db.QueryRow(`SELECT count(*) FROM `+query, args...).Scan(&n))
	return n
}

func (a *app) hasOrders(n int) {
	a.Helper()
	assert.Equal(a, n, a.count(`orders WHERE request = $1`, a.key), "orders")
}

func (a *app) recordID() string { return guard.RecordID("ada", a.key) }

func (a *app) release() {
	_, err := a.guard.Admin().Release(a.Context(), a.recordID(), "operator", "")
	require.NoError(a, err)
}

const (
	keyReuse       = string(guard.CodeKeyReuse)
	outcomeUnknown = string(guard.CodeOutcomeUnknown)
	inProgress     = string(guard.CodeInProgress)
)
