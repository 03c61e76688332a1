package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client"
)

func TestAutoKeyGivesEachCallOneKeyAndLeavesTheRequestAlone(t *testing.T) {
	s := serve(t, hangUp, ok)
	c := newClient(t, client.Config{AutoKey: true})
	request := newPost(t.Context(), s.URL, strings.NewReader(`{}`))
	_, err := do(c, request)
	require.NoError(t, err)
	require.Empty(t, request.Header.Get("Idempotency-Key"))
	_, err = post(t.Context(), c, s.URL, `{}`)
	require.NoError(t, err)
	_, err = post(keyed(t), c, s.URL, `{}`)
	require.NoError(t, err)

	keys := s.sentKeys()
	require.NotEmpty(t, keys[0])
	require.Equal(t, keys[0], keys[1])
	require.NotEqual(t, keys[0], keys[2])
	require.Equal(t, "k", keys[3])
}

func TestAKeyInTheHeaderIsSentAsItIs(t *testing.T) {
	s := serve(t, hangUp, ok)
	request := newPost(keyed(t), s.URL, strings.NewReader(`{}`))
	request.Header.Set("Idempotency-Key", `"k"`)
	_, err := do(newClient(t, client.Config{AutoKey: true}), request)
	require.NoError(t, err)
	require.Equal(t, []string{`"k"`, `"k"`}, s.sentKeys())
}

func TestTheOlderHeaderGivesTheKeyWhenTheStandardOneIsAbsent(t *testing.T) {
	send := func(ctx context.Context, config client.Config, standard ...string) ([]string, error) {
		s := serve(t, hangUp, ok)
		request := newPost(ctx, s.URL, strings.NewReader(`{}`))
		request.Header["Idempotency-Key"], request.Header["X-Idempotency-Key"] = standard, []string{"older"}
		_, err := do(newClient(t, config), request)
		return s.sentKeys(), err
	}
	for _, config := range []client.Config{{}, {AutoKey: true}} {
		keys, err := send(t.Context(), config)
		require.NoError(t, err)
		require.Equal(t, []string{"older", "older"}, keys)
	}

	keys, err := send(t.Context(), client.Config{}, "standard")
	require.NoError(t, err)
	require.Equal(t, []string{"standard", "standard"}, keys)

	_, err = send(keyed(t), client.Config{})
	require.ErrorContains(t, err, "two different")
}

func TestAwkwardKeysStayDistinctAtTheServer(t *testing.T) {
	var runs atomic.Int32
	s := serve(t, guarded(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, runs.Add(1)) }))
	c := newClient(t, client.Config{})
	for i, key := range []string{`a`, ` a`, `"a"`, `a,a`, `a\`, `"a\"`, strings.Repeat("é", 255)} {
		for _, replayed := range []bool{false, true} {
			got, err := post(client.WithKey(t.Context(), key), c, s.URL, `{}`)
			require.NoError(t, err)
			require.Equal(t, reply{200, fmt.Sprint(i + 1), replayed}, got, key)
		}
	}
}

func TestABadKeyIsRefusedBeforeSending(t *testing.T) {
	s := serve(t, ok)
	c := newClient(t, client.Config{AutoKey: true})
	for _, key := range []string{"", " ", "a\nb", strings.Repeat("a", 256)} {
		_, err := post(client.WithKey(t.Context(), key), c, s.URL, `{}`)
		requireNotRun(t, err)
	}
	request := newPost(keyed(t), s.URL, nil)
	request.Header.Set("Idempotency-Key", "another")
	_, err := do(c, request)
	require.ErrorContains(t, err, "two different")
	require.Empty(t, s.sentKeys())
}

func TestADocumentIsRetriedOnlyIfEveryMutationInItHasAKey(t *testing.T) {
	document := func(query, rest string) string {
		text, _ := json.Marshal(query)
		return `{"query":` + string(text) + rest + `}`
	}
	const variable = `mutation($k: String = "d") { a(idempotencyKey: $k) }`
	const both = `query Q { a } mutation M { a }`
	for name, test := range map[string]struct {
		body                 string
		alone, withHeaderKey bool
	}{
		"a query":              {document(`{ a }`, ``), true, true},
		"the query is chosen":  {document(both, `,"operationName":"Q"`), true, true},
		"the mutation is":      {document(both, `,"operationName":"M"`), false, true},
		"neither is":           {document(both, ``), false, true},
		"literal keys":         {document(`mutation { __typename a(idempotencyKey: "1") b(idempotencyKey: "2") }`, ``), true, true},
		"a variable":           {document(variable, `,"variables":{"k":"1"}`), true, true},
		"its default":          {document(variable, `,"variables":null`), true, true},
		"a null variable":      {document(variable, `,"variables":{"k":null}`), false, true},
		"a blank key":          {document(`mutation { a(idempotencyKey: " ") }`, ``), false, true},
		"a key on a subfield":  {document(`mutation { a { b(idempotencyKey: "1") } }`, ``), false, true},
		"keyed and keyless":    {document(`mutation { a(idempotencyKey: "1") b }`, ``), false, true},
		"two keyless":          {document(`mutation { a(idempotencyKey: "1") x: b y: b }`, ``), false, false},
		"one field, twice":     {document(`mutation { b { id } b { name } }`, ``), false, true},
		"keyless in fragments": {document(`mutation { ... { a } ...F } fragment F on Mutation { b ...F }`, ``), false, false},
		"a persisted hash":     {`{"extensions":{"persistedQuery":{"version":1}},"variables":{"idempotencyKey":"1"}}`, false, true},
		"not GraphQL":          {document(`{ a }`, `,"title":"saved search"`), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, withKey := range []bool{false, true} {
				ctx, want := t.Context(), test.alone
				if withKey {
					ctx, want = keyed(t), test.withHeaderKey
				}
				s := serve(t, ok, hangUp, ok)
				c := newClient(t, client.Config{})
				// On a reused connection, net/http would like to resend by itself.
				_, err := post(ctx, c, s.URL, test.body)
				require.NoError(t, err)

				_, err = post(ctx, c, s.URL, test.body)
				if want {
					require.NoError(t, err)
					require.Len(t, s.sentKeys(), 3)
				} else {
					_ = requireUnknown(t, err)
					require.Len(t, s.sentKeys(), 2)
				}
			}
		})
	}
}

func TestAnOutageInTheMiddleOfADocumentLeavesItInDoubt(t *testing.T) {
	body := graphQLError("IDEMPOTENCY_UNAVAILABLE", true)
	s := serve(t, answer(200, body))
	_, err := post(t.Context(), newClient(t, client.Config{}), s.URL, `{"query":"mutation { a pay(idempotencyKey: \"1\") }"}`)
	unknown := requireUnknown(t, err)
	require.Equal(t, "1", unknown.Key)
	require.Equal(t, body, string(unknown.Body))
	require.Len(t, s.sentKeys(), 1)
}

func TestARedirectKeepsTheKey(t *testing.T) {
	s := serve(t, answer(307, ``, "Location", "/a"), answer(308, ``, "Location", "/b"), hangUp, ok)
	_, err := post(t.Context(), newClient(t, client.Config{AutoKey: true}), s.URL, `{}`)
	require.NoError(t, err)
	keys := s.sentKeys()
	require.NotEmpty(t, keys[0])
	require.Equal(t, []string{keys[0], keys[0], keys[0], keys[0]}, keys)
}

func TestAWriteRedirectedToAnotherHostIsSentThereOnce(t *testing.T) {
	other := serve(t, hangUp, ok)
	s := serve(t, answer(307, ``, "Location", other.URL))
	_, err := post(keyed(t), newClient(t, client.Config{}), s.URL, `{}`)
	_ = requireUnknown(t, err)
	require.Equal(t, []string{"k"}, other.sentKeys())
}

func TestAWriteWhoseResultCannotBeFetchedDoesNotPassForUnsent(t *testing.T) {
	s := serve(t, answer(303, ``, "Location", "/orders/1"), hangUp)
	_, err := post(keyed(t), newClient(t, client.Config{Attempts: 2}), s.URL, `{}`)
	require.Equal(t, "k", requireUnknown(t, err).Key)
}
