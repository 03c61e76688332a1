package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storage"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// sandboxDelay is long enough to hang up on a slow call, or to send a duplicate, by hand.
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
	if opened.db, err = s.OpenSQL(ctx, shopFile); err != nil {
		return nil, err
	}
	if opened.ledger, err = s.OpenSQL(ctx, "sandbox.db"); err != nil {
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

// OpenExistingShop is OpenShop for a command that would give a false answer on a new, empty shop.
func (s Storage) OpenExistingShop(ctx context.Context) (*Shop, error) {
	if err := s.requireTables(ctx, "shop", "DATA_DIR or DATABASE_URL"); err != nil {
		return nil, err
	}
	return s.OpenShop(ctx)
}

// requireTables fails unless a component's tables have been made, and makes nothing itself.
func (s Storage) requireTables(ctx context.Context, component, settings string) error {
	missing := func(location string) error {
		return fmt.Errorf("there is no %s in %s: set %s as the server has it", component, location, settings)
	}
	if s.DatabaseURL == "" {
		path, err := filepath.Abs(filepath.Join(s.DataDir, component+".db"))
		if err != nil {
			return err
		}
		if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return missing(filepath.Dir(path))
		}
		return err
	}
	db, err := s.OpenSQL(ctx, "")
	if err != nil {
		return err
	}
	defer db.Close()
	var made bool
	err = db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, component+"_migrations").Scan(&made)
	if err == nil && !made {
		return missing(db.Location)
	}
	return err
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

func (s Storage) openRecords(ctx context.Context) (*storage.Records, error) {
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
	return &storage.Records{Store: opened, Location: db.Location, Close: func() {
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
	db, err := s.OpenSQL(ctx, component+".db")
	if err != nil {
		return nil, err
	}
	if err := db.CreateTables(ctx, component, ddl); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (s Storage) openRedis(ctx context.Context) (*storage.Records, error) {
	client, location, err := storage.NewRedisClient(s.RedisURL)
	if err != nil {
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	options := []redisstore.Option{redisstore.WithLogger(*zerolog.Ctx(ctx))}
	if s.RedisAllowEviction {
		options = append(options, redisstore.AllowEviction())
	}
	if s.RedisAllowDataLoss {
		options = append(options, redisstore.AllowDataLoss())
	}
	opened, err := redisstore.New(ctx, client, options...)
	if err != nil {
		client.Close()
		if errors.Is(err, redisstore.ErrEvicts) {
			err = fmt.Errorf("%w (this server's override is --redis-allow-eviction)", err)
		}
		if errors.Is(err, redisstore.ErrForgets) {
			err = fmt.Errorf("%w (this server's override is REDIS_ALLOW_DATA_LOSS=true, or --redis-allow-data-loss)", err)
		}
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	return &storage.Records{Store: opened, Location: location, Close: func() { client.Close() }}, nil
}
