package guard_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func TestAnInstanceReplaysItsNewestAnswersWithoutTheStore(t *testing.T) {
	const answers, size = 80, 500 << 10
	i, random, text := start(t, memstore.New()), rand.NewChaCha8([32]byte{}), make([]byte, size)
	_, _ = random.Read(text) // It must not compress.
	request := func(n int) guard.Request { return guard.Request{Key: strconv.Itoa(n)} }
	for n := range answers {
		i.claim(request(n)).Settle(guard.Result{Answer: text})
	}

	cached := 0
	for n := answers - 1; n >= 0; n-- {
		before := i.count()
		require.Equal(t, string(text), i.try(request(n)))
		if i.count() == before {
			require.Equal(t, answers-1-n, cached, "an answer is cached, but a newer one is not")
			cached++
		}
	}
	assert.Greater(t, cached*size, 8<<20)
	assert.LessOrEqual(t, cached*size, 16<<20)
}
