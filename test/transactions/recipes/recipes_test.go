package recipes_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/transactions/rig"
)

// A row that is rolled back uses up its id. So the order's id tells whether it is the first attempt's or the retry's.
const kept, ranAgain = 1, 2

var faults = []struct {
	name           string
	inside, around int
	meet           func(*shop)
}{
	{"the server is killed before the commit", ranAgain, ranAgain, func(s *shop) { s.killAt(written) }},
	{"the server is killed inside the commit", kept, kept, func(s *shop) { s.killAt(committing) }},
	{"the reply to the commit is lost", kept, kept, func(s *shop) {
		s.proxy.LoseReplyTo("commit\x00") // The whole statement, since others hold the word.
		s.requireFailure()
		require.False(s.t, s.proxy.Armed())
	}},
	{"the commit is refused", ranAgain, ranAgain, func(s *shop) {
		s.Exec(s.t, `DELETE FROM customers`)
		s.requireFailure()
		s.Exec(s.t, `INSERT INTO customers VALUES ('ada')`)
	}},
	{"the step fails", ranAgain, ranAgain, func(s *shop) {
		s.Exec(s.t, `ALTER TABLE orders ADD CONSTRAINT closed CHECK (false)`)
		s.requireFailure()
		s.Exec(s.t, `ALTER TABLE orders DROP CONSTRAINT closed`)
	}},
	{"a later root field fails", kept, ranAgain, func(s *shop) {
		s.Exec(s.t, `DROP TABLE audits`)
		s.requireFailure()
		s.Exec(s.t, `CREATE TABLE audits ()`)
	}},
	{"Redis is flushed", kept, kept, func(s *shop) {
		s.requireOrder(kept)
		s.server.Kill() // It would replay the answer from its own memory.
		require.NoError(s.t, s.Redis.Client().FlushAll(s.t.Context()).Err())
		s.start()
	}},
}

func TestRetryEndsWithOneOrderAndARealAnswer(t *testing.T) {
	t.Parallel()
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, tables)
			for _, fault := range faults {
				t.Run(fault.name, func(t *testing.T) {
					id := fault.inside
					if strings.HasSuffix(variant, "around") {
						id = fault.around
					}
					s := newShop(t, r, variant)
					fault.meet(s)
					s.requireOrder(id)
					require.True(t, s.requireOrder(id).Extensions.Idempotency["order"].Replayed)
				})
			}
		})
	}
}
