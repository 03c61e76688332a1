package redisstore_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
)

func TestSkimPassesOverOtherKeysWithOrWithoutGetrange(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	admin := server.Client()
	require.NoError(t, admin.MSet(t.Context(), "gqlonce:skipped", "skip me", "gqlonce:kept", "keep me", "other:skipped", "skip me").Err())
	require.NoError(t, admin.HSet(t.Context(), "gqlonce:hash", "field", "value").Err())
	for _, without := range [][]string{nil, {"+getrange"}} {
		addUser(t, []*testserver.RedisServer{server}, without...)
		records := open(t, connect(t, &redis.Options{Addr: server.Addr, Username: "gqlonce", Password: "PASSWORD"}))
		page, err := records.Skim(t.Context(), "", store.Sieve{Skip: [][]byte{[]byte("skip")}, Head: 4})
		require.NoError(t, err)
		assert.Equal(t, 1, page.Skipped)
		require.Len(t, page.Entries, 1)
		assert.Equal(t, []string{"kept", "keep"}, []string{page.Entries[0].ID, string(page.Entries[0].Value)})
	}
}
