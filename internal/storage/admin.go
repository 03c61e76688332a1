package storage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// connectTimeout bounds an operator's first contact with a store.
const connectTimeout = 5 * time.Second

// RecordsPlace says what Settings cannot about where another application keeps its records.
type RecordsPlace struct {
	RedisPrefix *string `placeholder:"TEXT" help:"The application's redisstore.WithPrefix, if it has one."`
	SQLite      *string `name:"sqlite" placeholder:"FILE" help:"The SQLite file that holds the records. It overrides REDIS_URL, DATABASE_URL and DATA_DIR."`
}

// Admin is an operator's access to a store that exists already.
type Admin struct {
	guard.Admin
	// Location says where the records are, without credentials.
	Location string
	// Verified says that this is a record store even if it is empty. Redis has no table to show that.
	Verified bool
	Close    func()
}

// OpenAdmin opens the records alone. They may be any application's, so it creates, migrates and sweeps nothing.
func (s Settings) OpenAdmin(ctx context.Context, place RecordsPlace) (*Admin, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	inRedis, open := s.RedisURL != "" && place.SQLite == nil, s.existingTable
	if inRedis {
		open = s.existingRedis
	} else if place.RedisPrefix != nil {
		return nil, errors.New("--redis-prefix is for Redis: set REDIS_URL, and give no --sqlite")
	}
	opened, err := open(ctx, place)
	if err != nil {
		return nil, err
	}
	g, err := guard.New(guard.Config{Store: opened.Store, Scope: func(context.Context) string { return "" }, Logger: new(zerolog.Nop())})
	if err != nil {
		opened.Close()
		return nil, err
	}
	return &Admin{Admin: g.Admin(), Location: opened.Location, Verified: !inRedis, Close: opened.Close}, nil
}

func (s Settings) existingRedis(ctx context.Context, place RecordsPlace) (*Records, error) {
	client, location, err := NewRedisClient(s.RedisURL)
	if err != nil {
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	opened := &Records{Location: location, Close: func() { client.Close() }}
	// Whether the server is fit is for the application to judge; an operator must be able to look either way.
	options := []redisstore.Option{
		redisstore.WithoutStartupCheck(), redisstore.AllowEviction(), redisstore.AllowDataLoss(), redisstore.WithLogger(zerolog.Nop()),
	}
	if place.RedisPrefix != nil {
		options = append(options, redisstore.WithPrefix(*place.RedisPrefix))
		opened.Location += fmt.Sprintf(" under the prefix %q", *place.RedisPrefix)
	}
	if err = answers(ctx, client); err == nil {
		opened.Store, err = redisstore.New(ctx, client, options...)
	}
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("REDIS_URL: %s: %w", location, err)
	}
	return opened, nil
}

// answers is needed because a store starts on a Redis that is down.
func answers(ctx context.Context, client redis.UniversalClient) error {
	err := client.Ping(ctx).Err()
	if _, replied := errors.AsType[redis.Error](err); err != nil && !replied {
		return fmt.Errorf("%w; check the URL, and that Redis is running", err)
	}
	return nil
}

func (s Settings) existingTable(ctx context.Context, place RecordsPlace) (*Records, error) {
	db, dialect, err := s.existingDatabase(ctx, place)
	if err != nil {
		return nil, err
	}
	opened, err := sqlstore.New(ctx, db.DB, dialect, sqlstore.WithoutSweep(), sqlstore.AllowDataLoss())
	if err == nil {
		if _, err = opened.Get(ctx, ""); err != nil {
			opened.Close()
		}
	}
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("cannot read the table gqlonce_records in %s: %w; check that the application keeps its records there", db.Location, err)
	}
	return &Records{Store: opened, Location: db.Location, Close: func() {
		opened.Close()
		db.Close()
	}}, nil
}

func (s Settings) existingDatabase(ctx context.Context, place RecordsPlace) (*database.DB, sqlstore.Dialect, error) {
	path := filepath.Join(s.DataDir, "records.db")
	switch {
	case place.SQLite != nil:
		path = *place.SQLite
	case s.DatabaseURL != "":
		db, err := s.OpenSQL(ctx, "")
		return db, sqlstore.PostgreSQL, err
	}
	db, err := database.OpenExistingSQLite(path)
	if err != nil {
		err = fmt.Errorf("there is no record store: %w; name it with REDIS_URL, DATABASE_URL, DATA_DIR or --sqlite", err)
	}
	return db, sqlstore.SQLite, err
}
