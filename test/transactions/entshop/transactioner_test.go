package entshop_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/transactions/entshop"
	"github.com/gqlonce/gqlonce/test/transactions/entshop/ent"
	"github.com/gqlonce/gqlonce/test/transactions/rig"
)

func TestCommittedOrderIsReplayed(t *testing.T) {
	t.Parallel()
	eachShop(t, rig.New(t, tables), rig.Transports, func(t *testing.T, s *shop) {
		s.requireOrder(s.order(s.serve(noFault), "audit"), false)
		s.requireOrder(s.order(s.healthy, "audit"), true)
		require.EqualValues(t, 1, s.runs.Load())
	})
}

func TestRollbackAroundAReplayLeavesTheAnswer(t *testing.T) {
	t.Parallel()
	eachShop(t, rig.New(t, tables), rig.Transports, func(t *testing.T, s *shop) {
		s.requireOrder(s.order(s.healthy, "audit"), false)
		require.NotEmpty(t, s.order(s.serve(at("audit", fail)), "audit").Errors)
		s.requireOrder(s.order(s.healthy, "audit"), true)
		require.EqualValues(t, 1, s.runs.Load())
	})
}

func TestRolledBackOrderIsNeverReplayedAsASuccess(t *testing.T) {
	t.Parallel()
	r := rig.New(t, tables)
	for name, c := range map[string]struct {
		fault entshop.Resolver
		later string
		// unknown says that no error was about the order or the whole operation, so HOLD has no failure to replay.
		unknown bool
		// httpOnly is for a fault after which a WebSocket's key counts as running for half a minute.
		httpOnly bool
	}{
		"the commit fails":               {fault: at("order", orphan)},
		"the commit panics":              {fault: at("order", atCommit(crash)), httpOnly: true},
		"the resolver fails":             {fault: at("order", fail)},
		"a nested nullable field fails":  {fault: at("receipt", fail)},
		"a nested non-null field fails":  {fault: at("total", fail)},
		"a later non-null field fails":   {fault: at("audit", fail), later: "audit", unknown: true},
		"a later nullable field fails":   {fault: at("notify", fail), later: "notify", unknown: true},
		"the resolver panics":            {fault: at("order", crash), unknown: true},
		"a nested nullable field panics": {fault: at("receipt", crash)},
		"a later non-null field panics":  {fault: at("audit", crash), later: "audit", unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			transports := rig.Transports
			if c.httpOnly {
				transports = rig.OverHTTP
			}
			eachShop(t, r, transports, func(t *testing.T, s *shop) {
				first := s.order(s.serve(c.fault), c.later)
				s.requireNoOrder(first)

				retry := s.order(s.healthy, c.later)
				if s.field == "rerun" {
					s.requireOrder(retry, false)
					s.requireOrder(s.order(s.healthy, c.later), true)
					require.EqualValues(t, 2, s.runs.Load())
					return
				}
				s.requireNoOrder(retry)
				require.EqualValues(t, 1, s.runs.Load())
				unknown := retry.Errors[0].Extensions.Code == string(guard.CodeOutcomeUnknown)
				if c.unknown {
					require.True(t, unknown, retry.Errors)
				} else if !unknown || !s.transport.Streams { // A stream does not show which errors took the answer's place.
					require.Equal(t, first.Errors, retry.Errors)
				}
			})
		})
	}
}

func TestOrderCommitsAndIsReplayedAfterAHangUp(t *testing.T) {
	t.Parallel()
	r := rig.New(t, tables)
	// A WebSocket's operation has a context from gqlgen, out of GraphQLHandler's reach, so a hang-up there rolls back.
	for name, when := range map[string]func(fault) entshop.Resolver{
		"in the resolver":   func(f fault) entshop.Resolver { return at("order", f) },
		"in a nested field": func(f fault) entshop.Resolver { return at("receipt", f) },
		"in a later field":  func(f fault) entshop.Resolver { return at("audit", f) },
		"at the commit":     func(f fault) entshop.Resolver { return at("order", atCommit(f)) },
	} {
		t.Run(name, func(t *testing.T) {
			eachShop(t, r, rig.OverHTTP, func(t *testing.T, s *shop) {
				client, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				url := s.serve(when(func(ctx context.Context) error {
					hangUp()
					<-ctx.Value(connectionKey{}).(context.Context).Done()
					return nil
				}))
				_, err := s.transport.Send(client, url, s.document("audit"))
				require.ErrorIs(t, err, context.Canceled)

				s.requireOrder(s.order(s.healthy, "audit"), true)
				require.EqualValues(t, 1, s.runs.Load())
			})
		})
	}
}

type fault func(context.Context) error

// at has a fault happen in one field.
func at(where string, f fault) entshop.Resolver {
	return func(ctx context.Context, field string) error {
		if field != where {
			return nil
		}
		return f(ctx)
	}
}

// atCommit puts a fault off until the transaction is about to commit.
func atCommit(f fault) fault {
	return func(ctx context.Context) error {
		ent.TxFromContext(ctx).OnCommit(func(next ent.Committer) ent.Committer {
			return ent.CommitFunc(func(ctx context.Context, tx *ent.Tx) error {
				if err := f(ctx); err != nil {
					return err
				}
				return next.Commit(ctx, tx)
			})
		})
		return nil
	}
}

func fail(context.Context) error { return errors.New("out of paper") }

func crash(context.Context) error { panic("out of paper") }

// orphan writes a row that breaks the deferred constraint.
func orphan(ctx context.Context) error {
	return ent.FromContext(ctx).Order.Create().SetCustomer("nobody").Exec(ctx)
}
