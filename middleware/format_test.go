package middleware_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The records in testdata/format1.txt are like those in users' stores. They must never be edited.
func TestFormat1AnswersReplay(t *testing.T) {
	a := newApp(t)
	text, err := os.ReadFile("testdata/format1.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		var key string
		var value []byte
		_, err := fmt.Sscanf(line, "%s %x", &key, &value)
		require.NoError(t, err)
		require.NoError(t, a.redis().Client().Set(t.Context(), key, value, time.Hour).Err())
	}
	i := a.serve()
	assert.JSONEq(t, `{
		"errors": [{"message": "no note", "path": ["orderCreate", "note"], "locations": [{"line": 1, "column": 49}]}],
		"data": {"orderCreate": {"id": "1", "note": null}},
		"extensions": {"idempotency": {"orderCreate": {"replayed": true}}}
	}`, i.keyed("graphql").send(`mutation { orderCreate(input: {amount: 5}) { id note } }`).body)
	assert.JSONEq(t, `{"upload": "5"}`, string(i.keyed("upload").upload(strings.NewReader("label")).Data))

	response := a.endpoint(echo).keyed("http").do(http.MethodPost, "/orders?x=1", "order")
	assert.Equal(t, "201 3 order", fmt.Sprint(response.status, " ", response.header.Get("Run"), " ", response.body))
	a.ran(0)
}
