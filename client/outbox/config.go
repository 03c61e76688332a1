package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

// Config sets up an [Outbox]. DB, Dialect, Name, URL and Reconcile are required.
type Config struct {
	// DB holds the table that [DDL] creates. It may be the application's own pool.
	DB      *sql.DB
	Dialect Dialect

	// AllowDataLoss accepts a database that is known to forget, such as SQLite in memory or PostgreSQL with fsync=off.
	// A forgotten request can be sent again under a new key, so it is for development.
	AllowDataLoss bool

	// Name tells this outbox's rows from those of others in the table. Have one for each server and account,
	// since that is as far as an idempotency key reaches.
	Name string

	// URL is the server's, such as "https://shop.example". Each request's path is appended to it. It is not stored.
	URL string

	// Transport sends each attempt, and adds credentials and other headers, which are therefore never stored.
	// It must not retry. The default is [http.DefaultTransport].
	Transport http.RoundTripper

	// Retention is how long the server remembers a key. Zero, the default, means that it takes no keys,
	// so that every doubt goes to Reconcile.
	Retention time.Duration

	// Reconcile finds out whether an entry's request has run, when sending it again cannot tell.
	// If it has, return a response to store. If it has not and never will, return [ErrNeverRan], and it is sent again.
	// Any other error leaves the entry pending.
	Reconcile func(ctx context.Context, entry Entry) (Response, error)

	// Timeout bounds one turn at an entry, Reconcile and retries included. A sender holds the entry for twice as long,
	// which is the wait after a crash. Make it longer than the server takes to finish a request, or Reconcile may be
	// asked too early. The default is 30 seconds.
	Timeout time.Duration
}

func (c Config) lease() time.Duration { return 2 * c.Timeout }

func (c Config) validate() error {
	base, err := url.Parse(c.URL)
	switch {
	case c.DB == nil:
		return errors.New("outbox: DB is required")
	case !sqldb.Dialect(c.Dialect).Known():
		return fmt.Errorf("outbox: unknown Dialect %q: use outbox.SQLite or outbox.PostgreSQL", c.Dialect)
	case !isName(c.Name):
		return errors.New("outbox: Name " + nameRule)
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" ||
		base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return errors.New("outbox: URL must be an http or https address with no login, query or fragment")
	case c.Reconcile == nil:
		return errors.New("outbox: Reconcile is required; one that returns an error leaves every doubt to an operator")
	case c.Timeout < time.Millisecond || c.Timeout > time.Hour:
		return fmt.Errorf("outbox: Timeout must be from 1ms to 1h, not %s", c.Timeout)
	case c.Retention != 0 && c.Retention <= c.lease():
		return fmt.Errorf("outbox: Retention must be zero or more than twice Timeout (%s), not %s", c.lease(), c.Retention)
	}
	return nil
}
