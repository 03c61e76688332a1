package steps_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

// crashes kill the server at each point of an order. A rolled-back row uses up its id,
// so the id that remains shows which side of the commit the kill was on.
var crashes = []struct {
	name, id string
	crash    func(*shop, rig.Request) rig.Reply
}{
	{"before the commit", "2", func(s *shop, r rig.Request) rig.Reply { return s.interrupt(r, written, s.Kill) }},
	{"inside the commit", "1", func(s *shop, r rig.Request) rig.Reply { return s.interrupt(r, committing, s.Kill) }},
	{"after the commit and the charge", "1", killedAt("charge", after)},
	{"after the booking", "1", killedAt("parcel", after)},
}

func killedAt(service string, when func(func()) fault) func(*shop, rig.Request) rig.Reply {
	return func(s *shop, r rig.Request) rig.Reply {
		s.next(service, when(s.Kill))
		return s.Retry(s.t.Context(), r)
	}
}

func TestRetryAfterAKillFinishesTheOrderOnce(t *testing.T) {
	t.Parallel()
	for _, setup := range [][2]string{{"GraphQL", "Redis"}, {"GraphQL", "PostgreSQL"}, {"GraphQL", "SQLite"}, {"HTTP", "Redis"}} {
		t.Run(setup[0]+" on "+setup[1], func(t *testing.T) {
			t.Parallel()
			postgres, request := testserver.NewPostgres(t), adapters[setup[0]].order(1)
			for _, c := range crashes {
				t.Run(c.name, func(t *testing.T) {
					s := newShop(t, postgres, setup[1])
					require.Error(t, c.crash(s, request).Err)
					s.start()
					require.Equal(t, c.id, s.requireOrder(s.send(request)))
					require.True(t, s.send(request).Replayed)
				})
			}
		})
	}
}

func TestWithoutStepsAKillLeavesTheOutcomeUnknown(t *testing.T) {
	shops(t)("after the booking", func(t *testing.T, s *shop) {
		request := order("ordinaryOrderCreate", 1, whole)
		require.Error(t, killedAt("parcel", after)(s, request).Err)
		s.start()
		require.Equal(t, guard.CodeOutcomeUnknown, s.send(request).Code)
		s.requireOrders(1)
	})
}

func TestParcelThatCheckCannotFindIsBookedOnlyAfterTheDeadline(t *testing.T) {
	run, request := shops(t), order("orderCreate", 1, whole)
	run("it never arrives", func(t *testing.T, s *shop) {
		require.Error(t, killedAt("parcel", before)(s, request).Err)
		s.start()
		s.requireOrder(s.send(request))
	})
	run("it arrives just after the first check", func(t *testing.T, s *shop) {
		s.next("parcel", loseRequest)
		requireFailure(t, s.send(request))
		s.next("find", after(func() { s.act("parcel", "1", "") }))
		s.requireOrder(s.send(request))
	})
}

func TestRetryAfterPostgresRestartsSucceeds(t *testing.T) {
	t.Parallel()
	postgres, request := testserver.NewPostgres(t), order("orderCreate", 1, whole)
	for _, store := range []string{"Redis", "PostgreSQL"} {
		for name, at := range map[string]gate{"before the commit": written, "inside the commit": committing} {
			t.Run(store+"/"+name, func(t *testing.T) {
				s := newShop(t, postgres, store)
				requireFailure(t, s.interrupt(request, at, s.restartPostgres))
				s.requireOrder(s.send(request))
			})
		}
		t.Run(store+"/between two steps", func(t *testing.T) {
			s := newShop(t, postgres, store)
			s.next("charge", after(postgres.Kill))
			requireFailure(t, s.send(request))
			require.Empty(t, s.effects("parcel"), "a step that cannot record its beginning must not run")
			postgres.Start()
			require.Equal(t, "1", s.requireOrder(s.send(request)))
		})
	}
}

func TestJournalOutlivesAFlushedRedis(t *testing.T) {
	run := shops(t)
	for name, adapter := range adapters {
		run(name, func(t *testing.T, s *shop) {
			s.requireOrder(s.send(adapter.order(1)))

			s.flush()
			same := s.send(adapter.order(1))
			s.requireOrder(same)
			require.False(t, same.Replayed, "the answer must have come from the journal")

			s.flush()
			require.Equal(t, guard.CodeKeyReuse, s.send(adapter.order(2)).Code)
			s.requireOrder(s.send(adapter.order(1))) // The other input has not taken the key.
		})
	}
	run("in a new shape", func(_ *testing.T, s *shop) {
		s.requireOrder(s.send(order("orderCreate", 1, whole)))
		s.flush()
		s.requireOrder(s.send(order("orderCreate", 1, whole+" __typename")))
	})
}
