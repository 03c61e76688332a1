package steps_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

// Siblings share step names, and some share arguments too, so only their paths tell their steps apart.
var seven = rig.Document(`mutation {
	retail(idempotencyKey: "r") {
		a: orderCreate(item: "tea", quantity: 1) { id }
		b: orderCreate(item: "tea", quantity: 1) { id }
		c: smsSend(to: "ada")
		d: smsSend(to: "bob")
	}
	wholesale(idempotencyKey: "w") {
		a: orderCreate(item: "tea", quantity: 1) { id }
		b: orderCreate(item: "rice", quantity: 9) { id }
		c: smsSend(to: "cyd")
	}
}`)

// requireSeven checks that a retry gives each of the seven a result of its own, from one effect.
func (s *shop) requireSeven() {
	s.t.Helper()
	reply := s.send(seven)
	require.NotContains(s.t, reply.Body, `"errors"`, s.Output())
	for _, id := range s.requireOrders(4) {
		require.Contains(s.t, reply.Body, fmt.Sprintf(`{"id":%q}`, id))
	}
	require.ElementsMatch(s.t, []string{"ada", "bob", "cyd"}, s.effects("sms"))
	for i := range 3 {
		require.Contains(s.t, reply.Body, fmt.Sprintf(`"sms-%d"`, i+1))
	}
	requireReplay(s.t, reply, s.send(seven))
}

func TestEachMutationInANamespaceHasItsOwnSteps(t *testing.T) {
	run := shops(t)
	run("one child has no effect", func(t *testing.T, s *shop) {
		s.next("sms", refuse)
		requireFailure(t, s.send(seven))
		require.Len(t, s.effects("sms"), 2)
		s.requireSeven()
	})
	run("one child fails after its effects", func(t *testing.T, s *shop) {
		s.next("parcel", loseReply)
		requireFailure(t, s.send(seven))
		s.requireSeven()
	})
	run("Redis is flushed", func(_ *testing.T, s *shop) {
		s.requireSeven()
		s.flush()
		s.requireSeven()
	})
	run("one child's NoEffect leaves its sibling in doubt", func(t *testing.T, s *shop) {
		both := rig.Document(`mutation { retail(idempotencyKey: "r") { a: smsSend(to: "ada") b: orderCreate(item: "tea", quantity: 0) { id } } }`)
		s.next("sms", loseReply)
		requireFailure(t, s.send(both))
		require.Equal(t, guard.CodeOutcomeUnknown, s.send(both).Code)
		require.Len(t, s.effects("sms"), 1)
	})
}

func TestChangedNamespaceRunsOnlyIfNoChildHadAnEffect(t *testing.T) {
	run := shops(t)
	orders := func(a, b int) rig.Request {
		return rig.Document(fmt.Sprintf(`mutation { retail(idempotencyKey: "r") {
			a: orderCreate(item: "tea", quantity: %d) { id }
			b: orderCreate(item: "rice", quantity: %d) { id }
		} }`, a, b))
	}
	run("every child was refused", func(t *testing.T, s *shop) {
		requireFailure(t, s.send(orders(0, 0)))
		require.NotContains(t, s.send(orders(1, 1)).Body, `"errors"`)
		s.requireOrders(2)
	})
	run("a sibling placed its order", func(t *testing.T, s *shop) {
		requireFailure(t, s.send(orders(1, 0)))
		require.Equal(t, guard.CodeKeyReuse, s.send(orders(1, 1)).Code)
		require.Contains(t, s.send(orders(1, 0)).Body, `"a":{"id":"1"},"b":null`)
		s.requireOrders(1)
	})
	// Any field of a namespace may be a mutation, so its whole selection counts as input.
	run("only the selection differs", func(t *testing.T, s *shop) {
		const document = `mutation { retail(idempotencyKey: "r") { orderCreate(item: "tea", quantity: 1) { %s } } }`
		s.requireOrder(s.send(rig.Document(fmt.Sprintf(document, whole))))
		require.Equal(t, guard.CodeKeyReuse, s.send(rig.Document(fmt.Sprintf(document, whole+" __typename"))).Code)
	})
}
