package redisstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/internal/backoff"
	"github.com/gqlonce/gqlonce/internal/batch"
	"github.com/gqlonce/gqlonce/store"
)

const (
	maxSends    = 8 // of one command, redirects included
	maxFailures = 3
)

var errChanged = errors.New("the value keeps changing")

// do sends a command until it has a result. The store re-sends for itself, in place of go-redis,
// because it must know whether a failed write may have landed, and check a server that may have changed.
func (s *Store) do(ctx context.Context, cmd command) (store.Entry, error) {
	var (
		next     = call{command: cmd}
		redirect string
		unsure   bool
		failures int
		err      error
	)
	for range maxSends {
		var c call
		c, err = s.send(ctx, next, redirect)
		unsure = unsure || c.wrote || c.unsure

		moved, isMoved := redis.IsMovedError(err)
		asked, isAsked := redis.IsAskError(err)
		switch {
		case err == nil && c.withheld > 0:
			next.command, next.denied, err = command{kind: get, key: cmd.key, expect: c.withheld}, nil, errChanged
		case err == nil && next.kind != cmd.kind && cmd.wouldWrite(c.entry.Value):
			unsure = unsure || bytes.Equal(c.entry.Value, cmd.value)
			next.command, err = cmd, errChanged
		case err == nil:
			return c.entry, nil
		case hasCode(err, "NOSCRIPT"):
			next.source = true
		case hasCode(err, "CROSSSLOT"): // The node now sends each write alone.
		case readsOnly(err) && next.kind == create && next.denied == nil: // It rejects a create even for a replay.
			next.denied = err
		case s.cluster != nil && (isMoved || isAsked):
			redirect, next.asking = moved+asked, isAsked
			s.cluster.ReloadState(ctx)
		case c.denied != nil && rejected(err): // The read failed for the reason that the refusal explains.
			return store.Entry{}, failure(c.denied, unsure)
		default:
			if failures++; failures == maxFailures || !transient(err) || !backoff.Sleep(ctx, backoff.Delay(failures-1, 50*time.Millisecond, time.Second)) {
				return store.Entry{}, failure(err, unsure)
			}
			if redirect, next.asking = "", false; s.cluster != nil {
				s.cluster.ReloadState(ctx)
			}
		}
	}
	return store.Entry{}, failure(err, unsure)
}

// wouldWrite reports whether the write would store its value over held. A write that was stopped by a large value
// reads that value next, and must be sent again if what it finds would no longer stop it.
func (c *command) wouldWrite(held []byte) bool {
	if held == nil {
		return c.kind == create
	}
	return bytes.Equal(held, c.value) || c.kind == swap && bytes.Equal(held, c.old)
}

// send runs c once, on the key's primary or at the address that a redirect named.
func (s *Store) send(ctx context.Context, c call, redirect string) (call, error) {
	n, err := s.primary(ctx, c.key)
	if err != nil {
		return call{}, err
	}
	if redirect != "" {
		var done func()
		n, done = s.sibling(n, redirect)
		defer done()
	}
	writes := !c.reads()
	if err := n.do(ctx, &c); err != nil {
		return call{unsure: writes && !errors.Is(err, store.ErrNotWritten)}, err
	}
	return c, c.err
}

func transient(err error) bool {
	if replied(err) {
		return notReady(err) || unassigned(err) || redis.IsReadOnlyError(err)
	}
	if errors.Is(err, errReplica) { // After a failover, a new connection reaches the new primary.
		return true
	}
	for _, lasting := range [...]error{batch.ErrFull, redis.ErrClosed, ErrEvicts, ErrForgets, errUnfit, errReplicasLost} {
		if errors.Is(err, lasting) {
			return false
		}
	}
	return true
}

func failure(err error, unsure bool) error {
	if unsure {
		// Not wrapped: a last try that wrote nothing says nothing about the earlier ones.
		return errors.New("redis: " + err.Error())
	}
	if errors.Is(err, store.ErrNotWritten) {
		return fmt.Errorf("redis: %w", err)
	}
	return fmt.Errorf("redis: %w (%w)", err, store.ErrNotWritten)
}
