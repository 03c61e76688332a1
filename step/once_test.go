package step_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
)

// carrier books a parcel for every call.
type carrier struct{ parcels atomic.Int32 }

func (c *carrier) book(context.Context) (string, error) {
	return fmt.Sprint("parcel ", c.parcels.Add(1)), nil
}

func (c *carrier) losesReply(ctx context.Context) (string, error) {
	_, _ = c.book(ctx)
	return "", errors.New("no reply")
}

func (c *carrier) find(context.Context) (string, bool, error) {
	return "parcel 1", c.parcels.Load() > 0, nil
}

func unreachable(context.Context) (string, error) { return "", errors.New("no reply") }

func (a *app) ship(work func(context.Context) (string, error), check ...step.Checker[string]) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return step.Once(ctx, a.journal, "label", work, check...) }
}

func within(limit time.Duration, work func(context.Context) (string, error)) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return work(ctx)
	}
}

func TestOnce(t *testing.T) {
	onEachDatabase(t, map[string]func(*app){
		"RerunGetsTheRecordedResultEvenIfTheStoreIsLost": func(a *app) {
			c := &carrier{}
			for range 2 {
				assert.Equal(a, "parcel 1", a.attempt(a.ship(c.book)))
				assert.Equal(a, "parcel 1", a.attempt(a.ship(c.book)))
				a.loseStore()
			}
			assert.Equal(a, keyReuse, a.attemptOf(a.request("other"), a.ship(c.book)))
		},
		"StepInDoubtRunsOnceForEachRelease": func(a *app) {
			c := &carrier{}
			work := func(book func(context.Context) (string, error)) string {
				return a.attempt(func(ctx context.Context) (string, error) {
					_, _ = a.order(ctx)
					return a.ship(book)(ctx)
				})
			}
			assert.Equal(a, "no reply", work(unreachable))
			assert.Equal(a, outcomeUnknown, work(c.book))
			a.release()
			assert.Equal(a, "no reply", work(unreachable))
			assert.Equal(a, outcomeUnknown, work(c.book))
			time.Sleep(time.Millisecond) // A release is known by its time.
			a.release()
			a.attempt(func(ctx context.Context) (string, error) { guard.NoEffect(ctx); return "", nil })
			assert.Equal(a, "parcel 1", work(c.book))
			assert.Equal(a, "parcel 1", work(c.book))
			a.hasOrders(1)
		},
		"StepInDoubtStopsTheStepsAfterIt": func(a *app) {
			a.attempt(a.ship(unreachable))
			assert.Equal(a, outcomeUnknown, a.attempt(func(ctx context.Context) (string, error) {
				_, _ = a.ship(unreachable)(ctx)
				return a.order(ctx)
			}))
			a.hasOrders(0)
		},
		"WhatCheckFindsIsUsedAtOnceAndRecorded": func(a *app) {
			c := &carrier{}
			assert.Equal(a, "no reply", a.attempt(a.ship(c.losesReply, step.Check(c.find))))
			broken := step.Check(func(context.Context) (string, bool, error) { return "", false, errors.New("timed out") })
			assert.Equal(a, `step "label": its check failed: timed out`, a.attempt(a.ship(c.book, broken)))
			assert.Equal(a, "parcel 1", a.attempt(a.ship(c.book, step.Check(c.find))))
			assert.Equal(a, "parcel 1", a.attempt(a.ship(c.book)))
			assert.EqualValues(a, 1, c.parcels.Load())
		},
		"NotFoundDoesNotCountWhileTheFirstAttemptMayBeSlow": func(a *app) {
			c, entered, resume, first := &carrier{}, make(chan struct{}), make(chan struct{}), make(chan string)
			go func() {
				first <- a.attempt(a.ship(func(ctx context.Context) (string, error) {
					close(entered)
					<-resume
					return c.book(ctx)
				}))
			}()
			<-entered
			a.loseStore()
			assert.Equal(a, inProgress, a.attempt(a.ship(c.book, step.Check(c.find))))
			close(resume)
			assert.Equal(a, "parcel 1", <-first)
			assert.Equal(a, "parcel 1", a.attempt(a.ship(c.book, step.Check(c.find))))
		},
		"NotFoundCountsAfterTheDeadlineForOneRerunOfMany": func(a *app) {
			c := &carrier{}
			began := time.Now()
			assert.Equal(a, "no reply", a.attempt(within(time.Second, a.ship(unreachable))))
			request := a.request("input")
			request.Wait = time.Minute
			var all sync.WaitGroup
			for range 8 {
				elsewhere := *a
				elsewhere.loseStore()
				all.Go(func() {
					assert.Contains(a, []string{"parcel 1", inProgress}, elsewhere.attemptOf(request, a.ship(func(ctx context.Context) (string, error) {
						assert.Greater(a, time.Since(began), time.Second)
						return c.book(ctx)
					}, step.Check(c.find))))
				})
			}
			all.Wait()
			assert.EqualValues(a, 1, c.parcels.Load())
		},
		"NoEffectSpeaksForTheStepAlone": func(a *app) {
			c := &carrier{}
			attempt, refused := a.guard.Adapter().Begin(a.Context(), a.request("input"))
			require.NoError(a, refused)
			_, err := a.order(attempt.Context())
			require.NoError(a, err)
			for range 2 { // A step that failed may be tried again in the same attempt.
				_, err = a.ship(func(ctx context.Context) (string, error) {
					guard.NoEffect(ctx)
					return "", errors.New("bad address")
				})(attempt.Context())
				require.EqualError(a, err, "bad address")
			}
			attempt.Settle(adapter.Result{Answer: []byte("bad address"), Failed: true})
			assert.Equal(a, keyReuse, a.attemptOf(a.request("other"), a.ship(c.book)))
			assert.Equal(a, "parcel 1", a.attempt(a.ship(c.book)))
		},
		"FailureFreesTheKeyOnlyIfNoStepMayHaveHadAnEffect": func(a *app) {
			for want, work := range map[guard.State]func(context.Context) (string, error){
				guard.Failed: unreachable,
				guard.Unseen: func(ctx context.Context) (string, error) { guard.NoEffect(ctx); return unreachable(ctx) },
			} {
				a.key += "!"
				attempt, _ := a.guard.Adapter().Begin(a.Context(), a.request("input"))
				_, _ = a.ship(work)(attempt.Context())
				attempt.Settle(adapter.Result{Failed: true})
				status, err := a.guard.Lookup(a.Context(), a.key)
				require.NoError(a, err)
				assert.Equal(a, want, status.State)
			}
		},
		"BadUseGetsAnErrorAndHasNoEffect": func(a *app) {
			c := &carrier{}
			_, err := a.ship(c.book)(a.Context())
			require.ErrorContains(a, err, "guard.Unkeyed(ctx)")
			assert.Contains(a, a.attempt(func(ctx context.Context) (string, error) {
				_, err := step.Once(ctx, a.journal, "label", func(ctx context.Context) (func(), error) { _, err := c.book(ctx); return nil, err })
				return "", err
			}), "type func()")
			assert.Contains(a, a.attempt(within(0, a.ship(c.book))), "deadline exceeded")
			assert.Zero(a, c.parcels.Load())
			for range 2 {
				assert.Contains(a, a.attempt(func(ctx context.Context) (string, error) {
					_, _ = a.ship(c.book)(ctx)
					return a.ship(c.book)(ctx)
				}), "used the name already")
			}
			assert.EqualValues(a, 1, c.parcels.Load())
		},
	})
}

func TestOnceRunsWhileTransactionsHoldTheRestOfThePool(t *testing.T) {
	t.Parallel()
	db := open(t, "pgx", testserver.Postgres(t), step.PostgreSQL)
	db.SetMaxOpenConns(4)
	a := newApp(t, db, step.PostgreSQL)
	for range 3 {
		tx := a.begin(sql.LevelDefault)
		defer func() { _ = tx.Rollback() }()
	}
	assert.Equal(t, "parcel 1", a.attempt(a.ship((&carrier{}).book)))
}

func TestOnceDoesNotRunWhileTheJournalIsDown(t *testing.T) {
	t.Parallel()
	server := testserver.NewPostgres(t)
	a, c := newApp(t, open(t, "pgx", server.URL(), step.PostgreSQL), step.PostgreSQL), &carrier{}
	server.Kill()
	assert.Contains(t, a.attempt(a.ship(c.book)), "it did not run")
	server.Start()
	assert.Equal(t, "parcel 1", a.attempt(a.ship(c.book)))
}
