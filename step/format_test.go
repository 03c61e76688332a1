package step_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The row in testdata/row.txt is like those in users' journals. It must never be edited.
func TestAStoredRowKeepsItsMeaning(t *testing.T) {
	text, err := os.ReadFile("testdata/row.txt")
	require.NoError(t, err)
	var record string
	var slot, request, result []byte
	_, err = fmt.Sscanf(string(text), "%s %x %x %x", &record, &slot, &request, &result)
	require.NoError(t, err)

	onEachDatabase(t, map[string]func(*app){"": func(a *app) {
		_, err := a.db.Exec(`INSERT INTO gqlonce_steps (record, slot, name, request, run, seen_by, seen_twice, released, deadline, retained, expires_at, result)
			VALUES ($1, $2, '', $3, '', '', FALSE, 0, 0, $4, $4, $5)`, record, slot, request, time.Now().Add(time.Hour).UnixMilli(), result)
		require.NoError(a, err)
		a.key = "key"
		ship := a.ship(func(context.Context) (string, error) { return "another parcel", nil })
		assert.Equal(a, keyReuse, a.attemptOf(a.request("other input"), ship))
		assert.Equal(a, "parcel-1", a.attempt(ship))
	}})
}
