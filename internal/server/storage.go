package server

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/shop"
	"github.com/gqlonce/gqlonce/internal/shop/sandbox"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// sandboxDelay is long enough to hang up on a slow call, or to send its twin, by hand.
const sandboxDelay = 3 * time.Second

const shopFile = "shop.db"

// Shop is a shop with its sandboxes, on open databases.
type Shop struct {
	*shop.Shop
	db, ledger *database.DB
}

// OpenShop opens the shop and brings its tables up to date.
func (s Storage) OpenShop(ctx context.Context) (_ *Shop, err error) {
	opened := &Shop{}
	defer func() {
		if err != nil {
			opened.Close()
		}
	}()
	if opened.db, err = s.openSQL(ctx, shopFile); err != nil {
		return nil, err
	}
	if opened.ledger, err = s.openSQL(ctx, "sandbox.db"); err != nil {
		return nil, err
	}
	sandboxes, err := sandbox.New(ctx, opened.ledger, sandboxDelay)
	if err != nil {
		return nil, err
	}
	if opened.Shop, err = shop.New(ctx, opened.db, sandboxes, sandboxes, sandboxes, sandboxes); err != nil {
		return nil, err
	}
	return opened, nil
}

// Close closes the shop, and then its databases.
func (s *Shop) Close() {
	if s.Shop != nil {
		s.Shop.Close()
	}
	for _, db := range []*database.DB{s.db, s.ledger} {
		if db != nil {
			db.Close()
		}
	}
}

// records is an open store of idempotency records.
type records struct {
	store    store.Store
	location string
	close    func()
}

func (s Storage) openRecords(ctx context.Context) (*records, error) {
	if s.RedisURL != "" {
		return s.openRedis(ctx)
	}
	db, err := s.openTables(ctx, "records", sqlstore.DDL(s.dialect()))
	if err != nil {
		return nil, err
	}
	opened, err := sqlstore.New(ctx, db.DB, s.dialect())
	if err != nil {
		db.Close()
		return nil, err
	}
	return &records{store: opened, location: db.Location, close: func() {
		opened.Close()
		db.Close()
	}}, nil
}

func (s Storage) dialect() sqlstore.Dialect {
	if s.DatabaseURL != "" {
		return sqlstore.PostgreSQL
	}
	return sqlstore.SQLite
}

// openTables opens the database of one of the library's components, whose tables ddl creates.
func (s Storage) openTables(ctx context.Context, component, ddl string) (*database.DB, error) {
	db, err := s.openSQL(ctx, component+".db")
	if err != nil {
		return nil, err
	}
	if err := db.CreateTables(ctx, component, ddl); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// openSQL returns a pool of its own, so that a busy shop and the library's parts do not wait for each other.
func (s Storage) openSQL(ctx context.Context, sqliteFile string) (*database.DB, error) {
	if s.DatabaseURL == "" {
		db, err := database.OpenSQLite(ctx, filepath.Join(s.DataDir, sqliteFile))
		if err != nil {
			return nil, fmt.Errorf("%w; set DATA_DIR to a folder that this user can write to", err)
		}
		return db, nil
	}
	u, err := parseURL(s.DatabaseURL, "postgres", "postgresql")
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	db, err := database.OpenPostgres(ctx, u.String())
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w; check the URL, and that PostgreSQL is running", err)
	}
	return db, nil
}

// parseURL refuses a URL whose password could be taken for another part, which errors and logs would then show.
// Its own errors quote nothing.
func parseURL(raw string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URL cannot be read: check its port, and percent-encode any of @ / ? # % in the password")
	}
	if !slices.Contains(schemes, u.Scheme) || u.Opaque != "" {
		return nil, fmt.Errorf("the URL must start with %s://", strings.Join(schemes, ":// or "))
	}
	return u, nil
}
