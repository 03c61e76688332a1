package steps_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// underBothPolicies runs one test under RERUN with the records in each store, and another under HOLD.
func underBothPolicies(t *testing.T, rerun, hold func(*testing.T, *shop)) {
	t.Parallel()
	postgres := testserver.NewPostgres(t)
	for _, store := range stores {
		t.Run("RERUN on "+store, func(t *testing.T) { rerun(t, newShop(t, postgres, store)) })
	}
	t.Run("HOLD", func(t *testing.T) { hold(t, newShop(t, postgres, "Redis")) })
}

func TestFailureBeforeAnyEffectFreesTheKeyOnlyUnderRerun(t *testing.T) {
	underBothPolicies(t, func(t *testing.T, s *shop) {
		requireFailure(t, s.send(order("orderCreate", 0, whole)))
		s.requireOrder(s.send(order("orderCreate", 1, whole)))
	}, func(t *testing.T, s *shop) {
		first := s.send(order("heldOrderCreate", 0, whole))
		requireFailure(t, first)
		requireReplay(t, first, s.send(order("heldOrderCreate", 0, whole)))
		require.Equal(t, guard.CodeKeyReuse, s.send(order("heldOrderCreate", 1, whole)).Code)
		s.requireOrders(0)
	})
}

func TestAnEffectOrAnAnswerKeepsTheKeyForItsInput(t *testing.T) {
	run := shops(t)
	for name, adapter := range adapters {
		run(name, func(t *testing.T, s *shop) {
			s.next("charge", refuse)
			requireFailure(t, s.send(adapter.order(1)))
			require.Equal(t, guard.CodeKeyReuse, s.send(adapter.order(2)).Code)
			require.Equal(t, "1", s.requireOrder(s.send(adapter.order(1))))
		})
	}
	run("a retry leaves out the field that failed", func(t *testing.T, s *shop) {
		s.next("price", refuse)
		requireFailure(t, s.send(order("orderCreate", 1, whole)))
		require.Equal(t, guard.CodeKeyReuse, s.send(order("orderCreate", 2, "id")).Code)
		require.Contains(t, s.send(order("orderCreate", 1, "id")).Body, `{"data":{"orderCreate":{"id":"1"}}`)
		s.requireOrders(1)
	})
	run("a handler's own 400", func(t *testing.T, s *shop) {
		require.Equal(t, http.StatusBadRequest, s.send(adapters["HTTP"].order(0)).Status)
		require.Equal(t, guard.CodeKeyReuse, s.send(adapters["HTTP"].order(1)).Code)
	})
}

func TestNestedErrorHealsOnlyUnderRerun(t *testing.T) {
	underBothPolicies(t, func(t *testing.T, s *shop) {
		request := order("orderCreate", 1, whole)
		s.next("price", refuse)
		first := s.send(request)
		requireFailure(t, first)
		require.Contains(t, first.Body, `"data":null`)
		s.requireOrders(1)

		healed := s.send(request)
		s.requireOrder(healed)
		require.Contains(t, healed.Body, `"total":"price-1"`)
		requireReplay(t, healed, s.send(request))
	}, func(t *testing.T, s *shop) {
		request := order("heldOrderCreate", 1, whole)
		s.next("price", refuse)
		first := s.send(request)
		requireFailure(t, first)
		requireReplay(t, first, s.send(request))
		require.Equal(t, guard.CodeKeyReuse, s.send(order("heldOrderCreate", 1, "id")).Code)
		s.requireOrders(1)
	})
}

func TestNewSelectionGetsTheSameOrderOnlyUnderRerun(t *testing.T) {
	underBothPolicies(t, func(t *testing.T, s *shop) {
		first := s.send(order("orderCreate", 1, whole))
		s.requireOrder(first)

		reshaped := s.send(order("orderCreate", 1, whole+" __typename"))
		s.requireOrder(reshaped)
		require.Contains(t, reshaped.Body, `"total":"price-2","__typename":"Order"`)

		// Each reading of the total differs, so only a stored answer can match the first.
		requireReplay(t, first, s.send(order("orderCreate", 1, whole)))
	}, func(t *testing.T, s *shop) {
		first := s.send(order("heldOrderCreate", 1, whole))
		s.requireOrder(first)
		require.Equal(t, guard.CodeKeyReuse, s.send(order("heldOrderCreate", 1, whole+" __typename")).Code)
		requireReplay(t, first, s.send(order("heldOrderCreate", 1, whole)))
	})
}
