package neighbours_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestBehindApolloGateway(t *testing.T) {
	a := newApp(t)
	require.DirExists(t, "gateway/node_modules", "run scripts/npm test/neighbours/gateway")
	port := strconv.Itoa(testserver.FreePort(t))
	node := exec.Command("node", "--import", "tsx", "main.ts", port, a.serve().url)
	node.Dir, node.Env = "gateway", []string{} // An APOLLO_KEY would make it report to Apollo.
	gateway := newCaller(t, "http://127.0.0.1:"+port)
	testserver.Start(t, node, gateway.answers)

	// The subtests share the gateway, so their orders count up.
	t.Run("an argument replays the shop's part, and the other subgraph is asked again", func(t *testing.T) {
		const document = `mutation { orderCreate(quantity: 1, idempotencyKey: "argument") { product tracking } }`
		requireData(t, `{"orderCreate":{"product":"product 1","tracking":1}}`, gateway.send(document))
		retry := gateway.send(document)
		requireData(t, `{"orderCreate":{"product":"product 1","tracking":2}}`, retry)
		require.NotContains(t, retry.body, "replayed", "the manual says that the gateway drops this mark")
		require.False(t, retry.replayed)
	})
	t.Run("our codes reach the client", func(t *testing.T) {
		require.Equal(t, "IDEMPOTENCY_KEY_REUSE", gateway.send(orderCreate("argument", 2)).problem())
		require.Equal(t, "IDEMPOTENCY_NO_CALLER", gateway.with("User", "").send(orderCreate("argument", 1)).problem())
	})
	t.Run("an added argument is unknown to the gateway, but the header serves its field", func(t *testing.T) {
		require.Equal(t, "GRAPHQL_VALIDATION_FAILED", gateway.send(`mutation { billing(idempotencyKey: "k") { __typename } }`).problem())
		for range 2 {
			r := gateway.with("Idempotency-Key", "header").send(`mutation { __typename billing { charge(quantity: 1) { id } } }`)
			requireData(t, `{"__typename":"Mutation","billing":{"charge":{"id":"2"}}}`, r)
		}
	})
	t.Run("a header is refused for a document that the gateway could split", func(t *testing.T) {
		const fields = `{ a: orderCreate(quantity: 1) { id } pickupBook b: orderCreate(quantity: 1) { id } }`
		for _, document := range []string{`mutation ` + fields, `mutation { ... on Mutation ` + fields + ` }`} {
			require.Equal(t, "IDEMPOTENCY_NOT_SUPPORTED", gateway.with("Idempotency-Key", "split").send(document).problem())
		}
	})
	t.Run("a header does not guard another subgraph's mutation", func(t *testing.T) {
		keyed := gateway.with("Idempotency-Key", "elsewhere")
		requireData(t, `{"pickupBook":3}`, keyed.send(`mutation { pickupBook }`))
		requireData(t, `{"pickupBook":4}`, keyed.send(`mutation { pickupBook }`))
	})
	a.requireOrders(2)
}
