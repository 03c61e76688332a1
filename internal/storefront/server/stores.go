package server

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gqlonce/gqlonce/internal/storage"
)

// ownSQL is the location of a store that is in the shop's PostgreSQL, or in its folder, and so moves with it.
const ownSQL = "its own SQL database"

// place is where the settings put one of the shop's stores. The shop remembers each, because a process that was given
// an empty store by mistake would take every retry for a new request, or see none of the queued events.
type place struct {
	// holds and location are stored.
	holds, location string
	// setting chooses the location, and risk is what a change of it costs.
	setting, risk string
}

func (s Storage) keysPlace() (place, error) {
	p := place{"idempotency keys", ownSQL, "REDIS_URL", "a retry of an earlier request could run again"}
	if s.RedisURL == "" {
		return p, nil
	}
	client, location, err := storage.NewRedisClient(s.RedisURL)
	if err != nil {
		return p, fmt.Errorf("REDIS_URL: %w", err)
	}
	p.location = location
	return p, client.Close()
}

// queuePlace leaves out the broker's address, since each node of a cluster serves all its queues.
func (s Storage) queuePlace() place {
	p := place{"queued events", ownSQL, "AMQP_URL", "the events that wait there would be missed"}
	if s.AMQPURL != "" {
		p.location = "RabbitMQ"
	}
	return p
}

// locations returns the names of the store that the shop remembers for what p holds, if any.
func (s *Shop) locations(ctx context.Context, p place) ([]string, error) {
	var lines string
	err := s.db.QueryRowContext(ctx, `SELECT locations FROM stores WHERE holds = $1`, p.holds).Scan(&lines)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return strings.Split(lines, "\n"), err
}

// check refuses a place other than the one that the shop remembers.
func (s *Shop) check(ctx context.Context, p place) error {
	known, err := s.locations(ctx, p)
	if err != nil || known == nil || slices.Contains(known, p.location) {
		return err
	}
	return fmt.Errorf("the shop keeps its %s in %s, but these settings name %s, so %s: set %s as it was or, if the change "+
		"is meant, run `gqlonce stores move` with the new settings", p.holds, strings.Join(known, " or "), p.location, p.risk, p.setting)
}

// openIn opens a store if p is its place, and has the shop remember the first place that opens.
func openIn[T any](ctx context.Context, s *Shop, p place, open func(context.Context) (T, error), release func(T)) (none T, _ error) {
	if err := s.check(ctx, p); err != nil {
		return none, err
	}
	opened, err := open(ctx)
	if err != nil {
		return none, err
	}
	_, err = s.db.ExecContext(ctx, `INSERT INTO stores (holds, locations) VALUES ($1, $2) ON CONFLICT DO NOTHING`, p.holds, p.location)
	if err == nil {
		err = s.check(ctx, p) // Another process may have been first.
	}
	if err != nil {
		release(opened)
		return none, err
	}
	return opened, nil
}

func (s Storage) openOwnRecords(ctx context.Context, storefront *Shop) (*storage.Records, error) {
	p, err := s.keysPlace()
	if err != nil {
		return nil, err
	}
	return openIn(ctx, storefront, p, s.openRecords, func(r *storage.Records) { r.Close() })
}

func (s Storage) openOwnQueue(ctx context.Context, storefront *Shop) (*Queue, error) {
	return openIn(ctx, storefront, s.queuePlace(), s.OpenQueue, (*Queue).Close)
}

// MoveStores makes the shop remember the stores that the settings name, and writes them to out.
// With same, a Redis keeps its earlier addresses too.
func (s Storage) MoveStores(ctx context.Context, same bool, out io.Writer) error {
	keys, err := s.keysPlace()
	if err != nil {
		return err
	}
	storefront, err := s.OpenExistingShop(ctx)
	if err != nil {
		return err
	}
	defer storefront.Close()
	for _, p := range []place{keys, s.queuePlace()} {
		known, err := storefront.locations(ctx, p)
		if err != nil {
			return err
		}
		switch {
		case slices.Contains(known, p.location):
		case !same:
			known = []string{p.location}
		case known != nil && (p.location == ownSQL || known[0] == ownSQL):
			return fmt.Errorf("%s and %s cannot be the same store: set %s as it was, or leave out --same", known[0], p.location, p.setting)
		default:
			known = append(known, p.location)
		}
		_, err = storefront.db.ExecContext(ctx, `INSERT INTO stores (holds, locations) VALUES ($1, $2)
			ON CONFLICT (holds) DO UPDATE SET locations = excluded.locations`, p.holds, strings.Join(known, "\n"))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "The shop keeps its %s in %s.\n", p.holds, strings.Join(known, " or "))
	}
	return nil
}
