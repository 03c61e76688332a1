// Package storage opens the databases and stores that the command line's settings name.
package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/store"
)

// Settings say where the data is.
type Settings struct {
	DataDir     string `env:"DATA_DIR" default:"./data" help:"The folder of the SQLite files."`
	DatabaseURL string `env:"DATABASE_URL" placeholder:"URL" help:"The PostgreSQL database. It holds the shop, and the idempotency records too unless there is a Redis."`
	RedisURL    string `env:"REDIS_URL" placeholder:"URL" help:"The Redis or Valkey that holds the idempotency records. Add ?master_name= for Sentinel, or ?addr= for Cluster."`
}

// Records is an open store of idempotency records.
type Records struct {
	Store store.Store
	// Location says where the records are, without credentials.
	Location string
	Close    func()
}

// OpenSQL returns a pool of its own, so that a busy shop and the library's parts do not wait for each other.
func (s Settings) OpenSQL(ctx context.Context, sqliteFile string) (*database.DB, error) {
	if s.DatabaseURL == "" {
		db, err := database.OpenSQLite(ctx, filepath.Join(s.DataDir, sqliteFile))
		if err != nil {
			return nil, fmt.Errorf("%w; set DATA_DIR to a folder that this user can write to", err)
		}
		return db, nil
	}
	u, err := ParseURL(s.DatabaseURL, "postgres", "postgresql")
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	db, err := database.OpenPostgres(ctx, u.String())
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w; check the URL, and that PostgreSQL is running", err)
	}
	return db, nil
}

// ParseURL refuses a URL whose password could be taken for another part, which errors and logs would then show.
// Its own errors quote nothing.
func ParseURL(raw string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URL cannot be read: check its port, and percent-encode any of @ / ? # % in the password")
	}
	if !slices.Contains(schemes, u.Scheme) || u.Opaque != "" {
		return nil, fmt.Errorf("the URL must start with %s://", strings.Join(schemes, ":// or "))
	}
	return u, nil
}
