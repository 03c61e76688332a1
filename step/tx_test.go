package step_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
)

// counted counts the statements that a step adds to a transaction.
type counted struct {
	*sql.Tx
	statements int
}

func (c *counted) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	c.statements++
	return c.Tx.QueryContext(ctx, query, args...)
}

func (c *counted) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	c.statements++
	return c.Tx.ExecContext(ctx, query, args...)
}

func TestTx(t *testing.T) {
	onEachDatabase(t, map[string]func(*app){
		"RerunGetsTheCommittedResultEvenIfTheStoreIsLost": func(a *app) {
			id := a.attempt(a.order)
			assert.Equal(a, id, a.attempt(a.order))
			a.loseStore()
			assert.Equal(a, id, a.attempt(a.order))
			a.hasOrders(1)
			var stored []byte
			require.NoError(a, a.db.QueryRow(`SELECT result FROM gqlonce_steps WHERE record = $1`, a.recordID()).Scan(&stored))
			assert.NotContains(a, string(stored), id)
		},
		"TakesTwoStatementsAndSoDoesARerun": func(a *app) {
			for range 2 {
				assert.Equal(a, "2", a.attempt(func(ctx context.Context) (string, error) {
					return a.inTx(func(tx *sql.Tx) (string, error) {
						c := &counted{Tx: tx}
						_, err := step.Tx(ctx, a.journal, c, "order", func() (string, error) { return a.insert(tx) })
						return fmt.Sprint(c.statements), err
					})
				}))
			}
		},
		"RunsAgainAfterARollbackInTheSameAttemptOrTheNext": func(a *app) {
			rolledBack := func(ctx context.Context) (string, error) {
				tx := a.begin(sql.LevelDefault)
				defer func() { _ = tx.Rollback() }()
				return a.orderIn(ctx, tx)
			}
			twice := func(ctx context.Context) (string, error) {
				_, err := rolledBack(ctx)
				require.NoError(a, err)
				return a.order(ctx)
			}
			lost, id := a.attempt(rolledBack), a.attempt(twice)
			assert.NotEqual(a, lost, id)
			assert.Equal(a, id, a.attempt(twice))
			a.hasOrders(1)
		},
		"OtherInputOrRightsUnderALostKeyAreRefused": func(a *app) {
			id := a.attempt(a.order)
			a.loseStore()
			assert.Equal(a, keyReuse, a.attemptOf(a.request("other"), a.order))
			assert.Equal(a, id, a.attempt(a.order), "the other request has not taken the key")
			a.config.Rights = func(context.Context) string { return "guest" }
			a.loseStore()
			assert.EqualValues(a, guard.CodeResultUnavailable, a.attempt(a.order))
			a.hasOrders(1)
		},
		"JournalRestoresTheDownstreamKeysOfALostKey": func(a *app) {
			charge := func(selection string) string {
				request := a.request(selection)
				request.Intent, request.Shaped = [32]byte{1}, true
				a.loseStore()
				return a.attemptOf(request, func(ctx context.Context) (string, error) {
					_, err := a.order(ctx)
					return guard.DownstreamKey(ctx, "charge"), err
				})
			}
			assert.Equal(a, charge("id"), charge("id __typename"))
		},
		"NameUsedTwiceIsAnErrorInEveryAttempt": func(a *app) {
			for range 2 {
				assert.Contains(a, a.attempt(func(ctx context.Context) (string, error) {
					return a.inTx(func(tx *sql.Tx) (string, error) {
						_, _ = a.orderIn(ctx, tx)
						return a.orderIn(ctx, tx)
					})
				}), `step "order": this attempt has used the name already`)
			}
			a.hasOrders(0)
			for range 2 {
				assert.Contains(a, a.attempt(func(ctx context.Context) (string, error) {
					_, _ = a.order(ctx)
					return a.order(ctx)
				}), "used the name already")
			}
			a.hasOrders(1)
		},
		"FailedStepThatWasCommittedAnywayIsInDoubtUntilReleased": func(a *app) {
			a.attempt(func(ctx context.Context) (string, error) {
				return a.inTx(func(tx *sql.Tx) (string, error) {
					_, _ = step.Tx(ctx, a.journal, tx, "order", func() (string, error) { return "", errors.New("half done") })
					return "", nil
				})
			})
			assert.Equal(a, outcomeUnknown, a.attempt(a.order))
			a.release()
			assert.Equal(a, a.attempt(a.order), a.attempt(a.order)) //nolint:testifylint // Two attempts.
			a.hasOrders(1)
		},
		"BadUseGetsAnErrorAndHasNoEffect": func(a *app) {
			for want, misuse := range map[string]func(context.Context, *sql.Tx) error{
				"guard.Unkeyed(ctx)": func(_ context.Context, tx *sql.Tx) error { return use(a.Context(), a, tx, "order", 1) },
				"1 to 255 bytes":     func(ctx context.Context, tx *sql.Tx) error { return use(ctx, a, tx, "a\x00", 1) },
				"type chan int":      func(ctx context.Context, tx *sql.Tx) error { return use(ctx, a, tx, "order", []struct{ C chan int }{}) },
				"type fmt.Stringer": func(ctx context.Context, tx *sql.Tx) error {
					return use[fmt.Stringer](ctx, a, tx, "order", time.Second)
				},
				"unsupported type": func(ctx context.Context, tx *sql.Tx) error { return use[any](ctx, a, tx, "order", func() {}) },
				"the limit is 1048576": func(ctx context.Context, tx *sql.Tx) error {
					return use(ctx, a, tx, "order", strings.Repeat("x", 1<<20))
				},
			} {
				work := func(ctx context.Context) (string, error) {
					return a.inTx(func(tx *sql.Tx) (string, error) { return "", misuse(ctx, tx) })
				}
				assert.Contains(a, a.attempt(work), want)
				_, err := work(guard.Unkeyed(a.Context()))
				assert.ErrorContains(a, err, want)
			}
			a.hasOrders(0)
		},
		"ResultThatNoLongerDecodesIsAnErrorAndNotASecondRun": func(a *app) {
			a.attempt(a.order)
			assert.Contains(a, a.attempt(func(ctx context.Context) (string, error) {
				return a.inTx(func(tx *sql.Tx) (string, error) { return "", use(ctx, a, tx, "order", 1) })
			}), "no longer decodes as int")
			a.hasOrders(1)
		},
		"FirstRunReturnsTheDecodedCopyWithOrWithoutAKey": func(a *app) {
			type order struct{ ID, hidden string }
			work := func(ctx context.Context) (string, error) {
				return a.inTx(func(tx *sql.Tx) (string, error) {
					got, err := step.Tx(ctx, a.journal, tx, "order", func() (order, error) { return order{"1", "lost"}, nil })
					return fmt.Sprintf("%+v", got), err
				})
			}
			unkeyed, err := work(guard.Unkeyed(a.Context()))
			require.NoError(a, err)
			assert.Equal(a, []string{"{ID:1 hidden:}", "{ID:1 hidden:}"}, []string{unkeyed, a.attempt(work)})
		},
		"WithoutAKeyItJustRuns": func(a *app) {
			before, ctx := a.count("gqlonce_steps"), guard.Unkeyed(a.Context())
			for range 2 {
				_, err := a.order(ctx)
				require.NoError(a, err)
			}
			a.hasOrders(2)
			assert.Equal(a, before, a.count("gqlonce_steps"))
		},
	})
}

// use inserts an order in a step that gives result.
func use[T any](ctx context.Context, a *app, tx *sql.Tx, name string, result T) error {
	_, err := step.Tx(ctx, a.journal, tx, name, func() (T, error) {
		_, err := a.insert(tx)
		return result, err
	})
	return err
}

func TestTxOnPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testserver.NewPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s")
	db := open(t, "pgx", server.URL(), step.PostgreSQL)
	for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
		for _, commits := range []bool{true, false} {
			t.Run(fmt.Sprintf("RerunWaitsForAStalledOwner/%v/Commits=%t", level, commits), func(t *testing.T) {
				a := newApp(t, db, step.PostgreSQL)
				stalled := a.begin(level)
				first := a.attempt(func(ctx context.Context) (string, error) { return a.orderIn(ctx, stalled) })
				rerun := make(chan string)
				go func() {
					rerun <- a.attempt(func(ctx context.Context) (id string, err error) {
						for range 2 { // A snapshot that is older than the owner's commit fails, and the application tries again.
							tx := a.begin(level)
							if id, err = a.orderIn(ctx, tx); err == nil {
								return id, tx.Commit()
							}
							assert.ErrorContains(a, errors.Join(err, tx.Rollback()), "40001")
						}
						return id, err
					})
				}()
				require.Eventually(t, func() bool { return a.count(`pg_locks WHERE NOT granted`) == 1 }, time.Minute, 5*time.Millisecond)
				if commits {
					require.NoError(t, stalled.Commit())
				} else {
					require.NoError(t, stalled.Rollback())
				}
				assert.Equal(t, commits, first == <-rerun)
				a.hasOrders(1)
			})
		}
	}

	t.Run("UnrelatedSerializableTransactionsDoNotConflict", func(t *testing.T) {
		one, other := newApp(t, db, step.PostgreSQL), newApp(t, db, step.PostgreSQL)
		outer, inner := one.begin(sql.LevelSerializable), other.begin(sql.LevelSerializable)
		one.attempt(func(ctx context.Context) (string, error) {
			return step.Tx(ctx, one.journal, outer, "order", func() (string, error) {
				other.attempt(func(ctx context.Context) (string, error) { return other.orderIn(ctx, inner) })
				return one.insert(outer)
			})
		})
		require.NoError(t, errors.Join(outer.Commit(), inner.Commit()))
		one.hasOrders(1)
		other.hasOrders(1)
	})

	t.Run("FrozenOwnerLosesItsTransactionOnceItsTimeIsUp", func(t *testing.T) {
		a := newApp(t, db, step.PostgreSQL)
		a.config.Timeout = 500 * time.Millisecond
		a.loseStore()
		frozen := a.begin(sql.LevelDefault)
		a.attempt(func(ctx context.Context) (string, error) { return a.orderIn(ctx, frozen) })
		a.config.Timeout = 0
		a.loseStore()
		a.attempt(a.order)
		require.Error(t, frozen.Commit())
		a.hasOrders(1)
	})

	t.Run("CommitSurvivesACrashWhateverTheServersDefault", func(t *testing.T) {
		a := newApp(t, db, step.PostgreSQL)
		id := a.attempt(a.order)
		server.Kill()
		server.Start()
		require.Eventually(t, func() bool { return db.Ping() == nil }, time.Minute, 10*time.Millisecond)
		db.SetMaxIdleConns(0) // The others died with the server.
		assert.Equal(t, id, a.attempt(a.order))
	})
}

func TestSweep(t *testing.T) {
	onEachDatabase(t, map[string]func(*app){"KeepsWhatARerunMayStillNeed": func(a *app) {
		a.attempt(a.order)
		days := func(n int) int64 { return time.Now().AddDate(0, 0, n).UnixMilli() }
		for i, row := range []struct {
			record  string
			expires int64
			result  any
		}{
			{"old", days(-1), "x"}, {"old", days(-2), "x"},
			{"partly old", days(-1), "x"}, {"partly old", days(1), "x"},
			{"old", days(-1), nil},
		} {
			_, err := a.db.Exec(`INSERT INTO gqlonce_steps VALUES ($1, $2, '', '', '', '', FALSE, 0, 0, $3, $3, $4)`, row.record, []byte{byte(i)}, row.expires, row.result)
			require.NoError(a, err)
		}
		newApp(a.T, a.db, a.dialect)
		require.Eventually(a, func() bool { return a.count(`gqlonce_steps`) <= 3 }, time.Minute, 10*time.Millisecond)
		assert.Equal(a, 3, a.count(`gqlonce_steps`))
		assert.Zero(a, a.count(`gqlonce_steps WHERE record = 'old'`))
	}})
}
