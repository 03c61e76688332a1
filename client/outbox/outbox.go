// Package outbox sends each intended write once, across crashes. A request is stored as pending under a business key,
// sent, and marked committed with its response. After a crash it is sent again under the same idempotency key or,
// where the server would not know that key, only once a callback has found that it never ran.
//
// It works on SQLite and PostgreSQL through database/sql, and imports no driver.
package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/client"
	"github.com/gqlonce/gqlonce/internal/sqldb"
)

var (
	// ErrConflict means that the business key belongs to a different request.
	ErrConflict = errors.New("outbox: the business key belongs to a different request")
	// ErrNotFound means that no entry has the business key.
	ErrNotFound = errors.New("outbox: no entry has this business key")
	// ErrNotDue means that another sender holds the entry, or that it is waiting for its next turn.
	ErrNotDue = errors.New("outbox: the entry is being sent, or is waiting for its next turn")
	// ErrFailed means that the entry is [Failed]. Its response says why.
	ErrFailed = errors.New("outbox: the server answered with an error")
	// ErrNeverRan is for [Config.Reconcile] to return.
	ErrNeverRan = errors.New("outbox: the request never ran")
)

// Outbox holds the writes that are bound for one server. Any number of goroutines and processes may share its rows.
type Outbox struct {
	config    Config
	db        *sqldb.DB
	transport *client.Transport
}

// New returns an outbox, or an error that names the field of config that is wrong. It does not touch the database.
// One that is known to forget is refused by the first call that does, before anything is sent.
func New(config Config) (*Outbox, error) {
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.URL = strings.TrimSuffix(config.URL, "/")
	if err := config.validate(); err != nil {
		return nil, err
	}
	retries := client.Config{Base: config.Transport, Patience: config.Timeout, AttemptTimeout: config.Timeout}
	if config.Retention == 0 {
		retries.Attempts = 1 // Whatever keys the body holds.
	}
	transport, err := client.NewTransport(retries)
	if err != nil {
		return nil, err
	}
	db := sqldb.New(config.DB, sqldb.Config{
		Package: "outbox", Dialect: sqldb.Dialect(config.Dialect), Tables: []string{"gqlonce_outbox"}, AllowDataLoss: config.AllowDataLoss,
	})
	return &Outbox{config: config, db: db, transport: transport}, nil
}

// Querier is a [*sql.Tx], a [*sql.Conn] or a [*sql.DB].
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Enqueue stores the request as pending, and sends nothing. Pass a transaction on [Config.DB] as q to commit it
// together with your own changes.
//
// The business key is your own name for the write, such as "order-1042". If it is taken by the same request, byte for
// byte, nothing happens; if by another, the error is [ErrConflict]. Neither spoils the transaction.
func (o *Outbox) Enqueue(ctx context.Context, q Querier, businessKey string, request Request) error {
	if !isName(businessKey) {
		return errors.New("outbox: a business key " + nameRule)
	}
	request = request.withDefaults()
	if err := request.validate(o.config.Retention > 0); err != nil {
		return err
	}
	args := []any{businessKey, client.NewKey(), request.Method, request.Path, request.ContentType, request.Body}
	inserted, err := o.writeOn(ctx, q, insertSQL, args...)
	if err != nil || inserted {
		return err
	}
	existing, err := o.getOn(ctx, q, businessKey)
	if err == nil && !existing.Request.equal(request) {
		return ErrConflict
	}
	return err
}

// Get returns an entry as it stands, or [ErrNotFound].
func (o *Outbox) Get(ctx context.Context, businessKey string) (Entry, error) {
	r, err := o.get(ctx, businessKey)
	return r.Entry, err
}

// Retry makes a [Failed] entry pending again, under the same idempotency key. It leaves any other as it is.
func (o *Outbox) Retry(ctx context.Context, businessKey string) error {
	changed, err := o.write(ctx, retrySQL, businessKey)
	if err == nil && !changed {
		_, err = o.Get(ctx, businessKey)
	}
	return err
}

// maxReported keeps Drain's error readable when a whole backlog fails.
const maxReported = 10

// Drain gives each entry that is due one turn, oldest first, and returns how many are still pending.
// An entry that fails does not stop it: the error joins the first ten failures. Call it at start-up and on a timer.
func (o *Outbox) Drain(ctx context.Context) (pending int, err error) {
	var failures []error
	for last := (row{}); ; {
		var next []row
		next, err = sqldb.Read(ctx, o.db, func(r *row) []any { return []any{&r.createdAt, &r.BusinessKey} },
			nextSQL, o.config.Name, last.createdAt, last.BusinessKey)
		if len(next) == 0 {
			break
		}
		last = next[0]
		if _, err := o.Send(ctx, last.BusinessKey); err != nil && !errors.Is(err, ErrNotDue) && len(failures) < maxReported {
			failures = append(failures, fmt.Errorf("%q: %w", last.BusinessKey, err))
		}
	}
	var counts []int
	if err == nil {
		counts, err = sqldb.Read(ctx, o.db, sqldb.Column[int], countSQL, o.config.Name)
	}
	if err != nil {
		return 0, errors.Join(append(failures, fmt.Errorf("outbox: read gqlonce_outbox: %w", err))...)
	}
	return counts[0], errors.Join(failures...)
}
