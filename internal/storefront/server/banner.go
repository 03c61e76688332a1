package server

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

const sandboxWorkspace = "sandbox"

// exampleMutation has short lines, to fit beside the docs pane.
const exampleMutation = `# Run this twice: the second
# answer is a replay.
mutation {
  orderCreate(
    idempotencyKey: "order-1"
    input: {
      currencyCode: USD
      grandTotal: "19.99"
    }
  ) {
    id
    status
    charges { id amount }
  }
}`

// playgroundLink opens the example. It holds a token only on loopback: elsewhere the output tends to be collected as
// logs, and whoever reads those can reach the port.
func playgroundLink(ctx context.Context, addr *net.TCPAddr, config Config, s *shop.Shop) (*url.URL, error) {
	link := &url.URL{Scheme: "http", Host: addr.String(), Path: "/"}
	if addr.IP.IsUnspecified() {
		link.Host = fmt.Sprintf("localhost:%d", addr.Port)
	}
	state := url.Values{"query": {exampleMutation}}
	if config.SandboxToken && addr.IP.IsLoopback() {
		token, err := s.IssuePlaygroundToken(ctx, sandboxWorkspace)
		if err != nil {
			return nil, fmt.Errorf("issue the sandbox token: %w", err)
		}
		state.Set("headers", `{"Authorization": "Bearer `+token+`"}`)
	}
	link.RawQuery = state.Encode()
	return link, nil
}

func banner(playground *url.URL, storage Storage, config Config, shopLocation, recordsLocation, queueLocation string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "GraphQL     http://%s/query\nShop        %s\nRecords     %s\n", playground.Host, shopLocation, recordsLocation)
	if storage.RedisURL != "" && storage.RedisAllowDataLoss {
		text.WriteString("            REDIS_ALLOW_DATA_LOSS is set: if Redis forgets a key, its retry runs again.\n")
	}
	fmt.Fprintf(&text, "Queue       %s\n", queueLocation)
	if !config.Worker {
		text.WriteString("            No worker runs here. Start one with: gqlonce worker\n")
	}
	if storage.DatabaseURL == "" {
		text.WriteString("            SQLite serves one machine only. For more, set DATABASE_URL.\n")
	}
	if !playground.Query().Has("headers") {
		text.WriteString("Token       none is printed here. Get one with: gqlonce workspace create NAME\n")
	}
	fmt.Fprintf(&text, "Playground  %s\n", playground)
	return text.String()
}
