package server

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/amqpqueue"
	"github.com/gqlonce/gqlonce/inbound/sqlqueue"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storage"
)

// eventTimeout lets a worker that is told to stop do so within the default DRAIN_TIMEOUT.
const eventTimeout = 15 * time.Second

// Queue is the open queue of inbound events.
type Queue struct {
	inbound.Queue
	location string
	db       *database.DB // nil with RabbitMQ
}

// OpenQueue opens RabbitMQ if there is an AMQP_URL, and otherwise a SQL table.
func (s Storage) OpenQueue(ctx context.Context) (*Queue, error) {
	config := inbound.QueueConfig{Timeout: eventTimeout, Logger: zerolog.Ctx(ctx)}
	if s.AMQPURL != "" {
		u, err := storage.ParseURL(s.AMQPURL, "amqp", "amqps")
		if err != nil {
			return nil, fmt.Errorf("AMQP_URL: %w", err)
		}
		queue, err := amqpqueue.New(ctx, s.AMQPURL, config)
		if err != nil {
			return nil, fmt.Errorf("AMQP_URL: %w", err)
		}
		return &Queue{Queue: queue, location: "RabbitMQ " + u.Host + u.EscapedPath()}, nil
	}
	dialect := sqlqueue.Dialect(s.dialect())
	db, err := s.openTables(ctx, "queue", sqlqueue.DDL(dialect))
	if err != nil {
		return nil, err
	}
	queue, err := sqlqueue.New(ctx, db.DB, dialect, config)
	if err != nil {
		db.Close()
		return nil, err
	}
	return &Queue{Queue: queue, location: db.Location, db: db}, nil
}

// OpenExistingQueue opens the queue that the shop's servers use, or fails.
func (s Storage) OpenExistingQueue(ctx context.Context, storefront *Shop) (*Queue, error) {
	if err := storefront.check(ctx, s.queuePlace()); err != nil {
		return nil, err
	}
	if s.AMQPURL == "" {
		if err := s.requireTables(ctx, "queue", "AMQP_URL"); err != nil {
			return nil, err
		}
	}
	return s.OpenQueue(ctx)
}

// Close closes the queue and its database.
func (q *Queue) Close() {
	q.Queue.Close()
	if q.db != nil {
		q.db.Close()
	}
}
