// Package browser_test runs this folder's TypeScript tests against real servers: the playground in Chromium, and
// graphql-http's audits.
package browser_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func runTypeScript(t *testing.T, file string, args ...string) {
	t.Helper()
	require.DirExists(t, "node_modules", "run scripts/npm test/e2e/browser, or scripts/test")
	out, err := exec.CommandContext(t.Context(), "node", append([]string{"--import", "tsx", file}, args...)...).CombinedOutput()
	t.Logf("%s", out)
	require.NoError(t, err)
}
