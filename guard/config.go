package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/store"
)

// Config holds a guard's settings. Store and Scope are required; elsewhere zero means the default.
type Config struct {
	// Store keeps the records. Every instance of the application must use the same one.
	Store store.Store

	// Scope returns the caller's stable identity, which decides what is a duplicate: keys of different scopes never
	// meet. Give the tenant and the user together, and never a credential. Its text must not change between deploys,
	// since a key that is sent under a new scope runs again. An empty scope refuses keyed calls.
	Scope func(context.Context) string

	// Rights describes what the caller may see, such as the user and the role. A retry with other rights than the first
	// caller's runs nothing, and gets [CodeResultUnavailable] once the work has ended. A replay runs no resolver, so set this if
	// resolvers check permissions, or if several people share a scope. Only a keyed hash of it is stored.
	Rights func(context.Context) string

	// Retention is how long an answer is kept after it is settled. Make it longer than any client retries.
	// The default is 24 hours.
	Retention time.Duration

	// Lease is how long a dead owner still counts as running. It is renewed while the work runs,
	// so it does not limit the work. The default is 30 seconds, and the least is 1.
	Lease time.Duration

	// Timeout ends the work's context and marks the outcome unknown. The default is 5 minutes.
	Timeout time.Duration

	// MaxAnswerBytes is the largest answer that is kept. A larger one reaches the first caller only.
	// The default is 4 MiB.
	MaxAnswerBytes int

	// Reference returns text, such as a trace id, that a record shows in clear unless it has an answer.
	Reference func(context.Context) string

	// Logger gets an event for each outcome. The default is zerolog's global logger, for warnings and errors.
	Logger *zerolog.Logger

	// Observer gets the same events, for metrics and traces. It must be quick and safe for concurrent use.
	// An event that happens in the background, such as a delayed write that lands, comes with an empty context.
	Observer func(context.Context, Event)
}

const (
	// keepUnknown is the least time for which an unknown outcome is kept, so that someone can look into it.
	keepUnknown = 7 * 24 * time.Hour
	// keepFree is how long a freed key's marker lives: as long as TCP may go on re-sending a delayed claim.
	keepFree = 15 * time.Minute

	minLease       = time.Second
	maxAnswerBytes = 256 << 20
)

func (c Config) withDefaults() Config {
	c.Retention = cmp.Or(c.Retention, 24*time.Hour)
	c.Lease = cmp.Or(c.Lease, 30*time.Second)
	c.Timeout = cmp.Or(c.Timeout, 5*time.Minute)
	c.MaxAnswerBytes = cmp.Or(c.MaxAnswerBytes, 4<<20)
	if c.Logger == nil {
		c.Logger = new(log.Level(zerolog.WarnLevel))
	}
	return c
}

func (c Config) validate() error {
	errs := []error{
		adapter.CheckRetention(c.Retention),
		adapter.CheckDuration("Lease", c.Lease, minLease),
		adapter.CheckDuration("Timeout", c.Timeout, time.Millisecond),
	}
	if c.Store == nil {
		errs = append(errs, errors.New("Store is required: use redisstore.New or sqlstore.New"))
	}
	if c.Scope == nil {
		errs = append(errs, errors.New("Scope is required: give a function that returns the caller's id"))
	}
	if c.MaxAnswerBytes < 0 || c.MaxAnswerBytes > maxAnswerBytes {
		errs = append(errs, fmt.Errorf("MaxAnswerBytes is %d: it must be from 1 to %d", c.MaxAnswerBytes, maxAnswerBytes))
	}
	return errors.Join(errs...)
}
