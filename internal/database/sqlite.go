package database

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // Registers the driver.
)

// sqliteOptions make commits durable, and make a transaction take the write lock when it begins,
// where it can wait for it.
const sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"

// OpenSQLite opens the file at path, creating it and its folder if need be.
func OpenSQLite(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	db, err := sqlitePool(path, "rwc")
	if err != nil {
		return nil, err
	}
	// The mode is kept in the file. Changing it ignores the busy timeout, hence the lock.
	err = db.exclusively(ctx, func() error {
		_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		return err
	})
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// OpenExistingSQLite opens a file that may be another program's. It creates no database and changes no setting.
func OpenExistingSQLite(path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	return sqlitePool(path, "rw")
}

func sqlitePool(path, mode string) (*DB, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: sqliteOptions + "&mode=" + mode}
	pool, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	// SQLite has one writer. Callers queue better in the pool than in its busy handler, which polls.
	pool.SetMaxOpenConns(1)

	db := &DB{DB: pool, Location: "SQLite " + path, dialect: goose.DialectSQLite3}
	db.exclusively = func(ctx context.Context, f func() error) error {
		// A write transaction on an empty database beside this one is a lock that every system frees after a crash.
		lock, err := sqlitePool(path+".lock", "rwc")
		if err != nil {
			return err
		}
		defer lock.Close()
		if _, err := lock.ExecContext(ctx, "PRAGMA busy_timeout = 600000"); err != nil {
			return err
		}
		held, err := lock.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = held.Rollback() }()
		return f()
	}
	return db, nil
}
