package inbound

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/rs/zerolog"
)

// Queue keeps each tenant's events apart until they are handled. It delivers at least once, in no promised order.
// Any number of processes may share one.
type Queue interface {
	Publisher
	// Consume calls handle for the events of every tenant, taking tenants in turn, and outlasts outages.
	// When ctx ends or the queue is closed, it lets running calls finish and returns nil.
	Consume(ctx context.Context, handle EventFunc) error
	// DeadLetters lists the events that were given up on, and leaves them in place. An error ends the list.
	DeadLetters(ctx context.Context) iter.Seq2[DeadLetter, error]
	// Redrive queues again, with fresh attempts, the dead letters that pick accepts, and returns how many.
	// Those whose queue is full stay where they are, and the error is then [ErrQueueFull].
	Redrive(ctx context.Context, pick func(DeadLetter) bool) (int, error)
	// Depth counts, over all tenants, the events that are queued or due for a retry, and the dead letters. It is for
	// monitoring: a queue may leave out events that a worker has fetched, and dead letters that are being listed.
	Depth(ctx context.Context) (waiting, dead int, err error)
	// Close stops Consume, waits for it, and ends the queue's goroutines. Later calls fail with [ErrQueueClosed].
	Close()
}

// EventFunc handles one event. After an error or a panic the event is retried, and at last dead-lettered.
// The error's text is logged and kept, so it should not quote the event's body. A panic's value is neither.
type EventFunc func(ctx context.Context, event Event) error

var (
	// ErrDeadLetter dead-letters an event at once, when the error of an [EventFunc] wraps it.
	ErrDeadLetter = errors.New("not worth retrying")
	// ErrQueueFull refuses an event for a tenant that has [QueueConfig.MaxEvents] waiting.
	ErrQueueFull = errors.New("the tenant's queue is full")
	// ErrQueueClosed refuses a call after [Queue.Close].
	ErrQueueClosed = errors.New("the queue is closed")
)

// DeadLetter is an event that was given up on.
type DeadLetter struct {
	// Event is zero if the stored message could not be decoded. Undecoded then holds the message.
	Event     Event  `json:"event,omitzero"`
	Undecoded []byte `json:"undecoded,omitempty"`
	// Reason is the last failure, and Attempts the number of failures.
	Reason   string    `json:"reason"`
	Attempts int       `json:"attempts"`
	At       time.Time `json:"at"`
}

// QueueConfig holds the settings of a [Queue]. A zero field means its default.
type QueueConfig struct {
	// MaxEvents bounds each tenant's queue. The default is 1,000,000.
	MaxEvents int
	// Workers is how many events one Consume handles at once. One tenant gets at most half of them,
	// rounded up, so that its slow events leave room for others. The default is 16, and the most is 1,024.
	Workers int
	// Attempts is how many failures make a dead letter. The default is 20, which takes nearly two hours.
	Attempts int
	// RetryDelay is the wait after the first failure. It doubles with each, up to 10 minutes. The default is 1 s.
	RetryDelay time.Duration
	// Timeout ends the context of an [EventFunc]. The default is 1 minute, and the most is 10.
	Timeout time.Duration
	// Logger gets failures and outages. The default is zerolog's global logger, for warnings and errors.
	Logger *zerolog.Logger
}
