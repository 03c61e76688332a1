package middleware

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

// An accepted key is the same key when it is quoted, repeated or joined by a proxy.
func FuzzHeaderKey(f *testing.F) {
	for _, seed := range []string{"abc", `"abc"`, `"a\"b\\"`, "a, a", `"a" , a`, "a,b", `"`, `"\`, `""`, " ", ",", `a"b`, "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		key, refused := headerKey([]string{line})
		if refused != nil {
			return
		}
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(key) + `"`
		for _, lines := range [][]string{{quoted}, {line, quoted}, {line + ", " + quoted}} {
			again, refused := headerKey(lines)
			require.Nil(t, refused)
			assert.Equal(t, key, again)
		}
	})
}

// A stored answer is refused or replayed, never a panic, and an HTTP body is always the answer's own tail.
func FuzzAnswer(f *testing.F) {
	f.Add(append(appendHead(nil, 201, http.Header{"Gone": {"1"}}, http.Header{"Vary": {"a"}, "Location": {"/1"}}), "body"...))
	f.Add([]byte("h\x00\xc8s\xff\xff\xff\xff\x0f"))
	f.Add([]byte("v\x00\x00\x00\x02{}" + `{"errors":[{"message":"m","path":["a",0],"relative":true,"wrapped":true}]}`))
	f.Add([]byte("n\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		if response, err := decodeResponse(answer); err == nil {
			assert.True(t, strings.HasSuffix(string(answer), string(response.body)))
			response.replay(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil))
		}
		run := fieldRun{keyedField: &keyedField{field: &ast.Field{Alias: "a"}}, operation: &operation{context: &graphql.OperationContext{}}}
		if stored, err := run.decodeAnswer(adapter.Result{Answer: answer}); err == nil {
			assert.NotNil(t, stored.result)
		}
	})
}
