package step_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store"
)

// answer runs work and settles its result, as an adapter does.
func (a *app) answer(request adapter.Request, work func(context.Context) (string, error)) (got string) {
	attempt, refused := a.guard.Adapter().Begin(a.Context(), request)
	if refused != nil {
		return codeOf(refused)
	}
	defer attempt.Close()
	if result, replayed := attempt.Replay(); replayed {
		return string(result.Answer)
	}
	defer func() {
		if attempt.Refusal() != nil {
			_, got = recover(), codeOf(attempt.Refusal())
		}
	}()
	got, err := work(attempt.Context())
	attempt.Settle(adapter.Result{Answer: []byte(got), Failed: err != nil})
	return got
}

// retainOnAnOldStore hides how new the store is, so the guard takes it to have always kept everything.
func (a *app) retainOnAnOldStore(retention time.Duration) {
	a.config.Retention, a.config.Store = retention, struct{ store.Store }{a.config.Store}
	var err error
	a.guard, err = guard.New(a.config)
	require.NoError(a, err)
}

func (a *app) selecting(fields string) adapter.Request {
	request := a.request(fields)
	request.Intent, request.Shaped = [32]byte{1}, true
	return request
}

func TestANewShapeHasNoEffectThatTheFirstAnswerLacked(t *testing.T) {
	afterOutOfStock := func(a *app, effect func(context.Context) (string, error)) {
		assert.Equal(a, "out of stock", a.answer(a.selecting("id"), func(ctx context.Context) (string, error) {
			guard.DownstreamKey(ctx, "ask the warehouse")
			return "out of stock", nil
		}))
		assert.Equal(a, keyReuse, a.answer(a.selecting("id __typename"), func(ctx context.Context) (string, error) {
			assert.NotPanics(a, func() { guard.DownstreamKey(ctx, "ask the warehouse") })
			return effect(ctx)
		}))
		assert.Equal(a, "out of stock", a.answer(a.selecting("id"), effect))
	}
	onEachDatabase(t, map[string]func(*app){
		"Tx": func(a *app) {
			afterOutOfStock(a, a.order)
			a.hasOrders(0)
		},
		"Once": func(a *app) {
			afterOutOfStock(a, a.ship(func(context.Context) (string, error) { return "", assert.AnError }))
			assert.Zero(a, a.count(`gqlonce_steps WHERE record = $1`, a.recordID()))
		},
		"DownstreamKey": func(a *app) {
			afterOutOfStock(a, func(ctx context.Context) (string, error) { return guard.DownstreamKey(ctx, "charge"), nil })
		},
	})
}

func TestRowsAndReleasesLastAsLongAsTheyShould(t *testing.T) {
	const retention = 200 * time.Millisecond
	onEachDatabase(t, map[string]func(*app){
		"AReleaseAfterRetentionSkipsFinishedSteps": func(a *app) {
			a.config.Retention = retention
			a.loseStore()
			id := a.attempt(a.order)
			assert.Equal(a, 1, a.count(`gqlonce_steps WHERE record = $1 AND expires_at > $2`, a.recordID(), time.Now().AddDate(0, 0, 14).UnixMilli()))
			time.Sleep(retention)
			assert.Equal(a, outcomeUnknown, a.attempt(a.order))
			a.release()
			assert.Equal(a, id, a.attempt(a.order))
			a.hasOrders(1)
		},
		"AnUndatedKeyAfterRetentionIsANewRequest": func(a *app) {
			a.retainOnAnOldStore(retention)
			booked := 0
			for _, input := range []string{"input", "input", "other"} {
				a.answer(a.request(input), func(ctx context.Context) (string, error) {
					_, err := a.order(ctx)
					require.NoError(a, err)
					return a.ship(func(context.Context) (string, error) { booked++; return "", nil })(ctx)
				})
				time.Sleep(retention + 20*time.Millisecond)
			}
			a.hasOrders(3)
			assert.Equal(a, 3, booked)
		},
		"AfterALossEvenOldRowsCount": func(a *app) {
			a.config.Retention = retention
			a.loseStore()
			id := a.attempt(a.order)
			time.Sleep(retention + 20*time.Millisecond)
			a.loseStore()
			assert.Equal(a, id, a.attempt(a.order))
			a.hasOrders(1)
		},
		"AReleaseDoesNotReviveAnEarlierRequestsRows": func(a *app) {
			a.retainOnAnOldStore(retention)
			shipThenOrder := func(failure error) func(context.Context) (string, error) {
				return func(ctx context.Context) (string, error) {
					if _, err := a.ship(func(context.Context) (string, error) { return "", failure })(ctx); err != nil {
						return "", err
					}
					return a.order(ctx)
				}
			}
			a.answer(a.request("input"), shipThenOrder(nil))
			time.Sleep(retention + 20*time.Millisecond)
			a.attempt(shipThenOrder(assert.AnError))
			a.release()
			a.attempt(shipThenOrder(nil))
			a.hasOrders(2)
		},
		"AReshapeDoesNotRenewRows": func(a *app) {
			a.retainOnAnOldStore(5 * retention)
			a.answer(a.selecting("id"), a.order)
			expiry := time.After(a.config.Retention + 20*time.Millisecond)
			time.Sleep(retention)
			a.answer(a.selecting("id __typename"), a.order)
			<-expiry
			a.answer(a.selecting("id"), a.order)
			a.hasOrders(2)
		},
		"AfterALossANewShapeHasNoEffectInAFieldThatItMayRename": func(a *app) {
			type nested struct{}
			booked := 0
			try := func(alias string) string {
				request := a.selecting(alias)
				request.Part = func(ctx context.Context) string { part, _ := ctx.Value(nested{}).(string); return part }
				request.Reads = func(ctx context.Context) bool { return request.Part(ctx) != "" }
				return a.answer(request, func(ctx context.Context) (string, error) {
					_, err := a.order(ctx)
					require.NoError(a, err)
					return a.ship(func(context.Context) (string, error) { booked++; return "", nil })(context.WithValue(ctx, nested{}, alias))
				})
			}
			try("label")
			a.loseStore()
			assert.Equal(a, keyReuse, try("renamed"))
			assert.Equal(a, 1, booked)
		},
		"OneReleaseRunsATxOnce": func(a *app) {
			commitsHalf := func(ctx context.Context) (string, error) {
				return a.inTx(func(tx *sql.Tx) (string, error) {
					_, err := step.Tx(ctx, a.journal, tx, "order", func() (string, error) {
						_, err := a.insert(tx)
						return "", errors.Join(err, assert.AnError)
					})
					if errors.Is(err, assert.AnError) {
						return "", nil
					}
					return "", err
				})
			}
			a.attempt(commitsHalf)
			a.release()
			a.attempt(commitsHalf)
			assert.Equal(a, outcomeUnknown, a.attempt(commitsHalf))
			a.hasOrders(2)
		},
		"AStoppedAttemptGetsNoDownstreamKey": func(a *app) {
			charges := 0
			ignoresItsStep := func(ctx context.Context) (string, error) {
				_, _ = a.order(ctx)
				key := guard.DownstreamKey(ctx, "charge")
				charges++
				return key, nil
			}
			a.answer(a.request("input"), ignoresItsStep)
			a.loseStore()
			assert.Equal(a, keyReuse, a.answer(a.request("other"), ignoresItsStep))
			assert.Equal(a, 1, charges)
		},
		"NoEffectCannotTakeBackAOnce": func(a *app) {
			a.answer(a.request("input"), func(ctx context.Context) (string, error) {
				defer guard.NoEffect(ctx)
				return a.ship(func(context.Context) (string, error) { return "parcel", nil })(ctx)
			})
			status, err := a.guard.Lookup(a.Context(), a.key)
			require.NoError(a, err)
			assert.Equal(a, guard.Completed, status.State)
		},
	})
}

func TestAPoolThatLeadsToTheWrongPlaceStopsStartUp(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t)
	for _, c := range []struct {
		driver, address string
		dialect         step.Dialect
	}{
		{"pgx", strings.Replace(url, "/postgres?", "/typo?", 1), step.PostgreSQL},
		{"pgx", strings.Replace(url, "postgres@", "typo@", 1), step.PostgreSQL},
		{"sqlite", filepath.Join(t.TempDir(), "a.db"), step.PostgreSQL},
		{"sqlite", filepath.Join(t.TempDir(), "typo", "a.db"), step.SQLite},
	} {
		db, err := sql.Open(c.driver, c.address)
		require.NoError(t, err)
		_, err = step.New(t.Context(), db, c.dialect)
		assert.ErrorContains(t, err, "check the pool's address", fmt.Sprint(c))
		db.Close()
	}
}
