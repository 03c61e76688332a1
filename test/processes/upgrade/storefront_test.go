package upgrade_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	_ "github.com/gqlonce/gqlonce/internal/cli" // So that go test's cache notices a change to the storefront.
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

func TestStorefrontUpgradesOnItsDataFolder(t *testing.T) {
	released, today := rig.BuildStorefront(t, rig.Released(t)), rig.BuildStorefront(t, rig.Today)
	ctx, data := t.Context(), t.TempDir()
	command := func(binary, port string, args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = data, []string{"DATA_DIR=" + data, "PORT=" + port, "IDEMPOTENCY_LEASE=1s"}
		return cmd
	}
	serve := func(binary string) *rig.Instance {
		return rig.Start(t, func(port string) *exec.Cmd { return command(binary, port, "serve") })
	}

	old := serve(released)
	token, err := command(released, "0", "workspace", "create", "demo").Output()
	require.NoError(t, err)
	signed := func(document string) rig.Request {
		request := rig.Document(document)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		return request
	}
	order := func(method string) rig.Request {
		return signed(fmt.Sprintf(`mutation { orderCreate(idempotencyKey: %q,
			input: {currencyCode: USD, grandTotal: "19.99", paymentMethod: %[1]s}) { id status charges { id } } }`, method))
	}
	ledger, err := database.OpenSQLite(ctx, filepath.Join(data, "sandbox.db"))
	require.NoError(t, err)
	defer ledger.Close()
	charges := func() (count int) {
		require.NoError(t, ledger.QueryRowContext(ctx, `SELECT count(*) FROM sandbox_transfers`).Scan(&count))
		return count
	}

	placed := old.Send(ctx, order("TEST_SUCCEEDS"))
	require.Contains(t, placed.Body, `"PAID"`)
	interrupted := make(chan rig.Reply, 1)
	go func() { interrupted <- old.Send(ctx, order("TEST_SLOW")) }()
	// The slow method takes the money at once, and answers seconds later.
	require.Eventually(t, func() bool { return charges() == 2 }, time.Minute, 10*time.Millisecond)
	old.Kill()
	require.Error(t, (<-interrupted).Err)

	current := serve(today)
	require.Equal(t, replayOf(placed), withoutNote(current.Retry(ctx, order("TEST_SUCCEEDS"))))
	finished := current.Retry(ctx, order("TEST_SLOW"))
	require.Regexp(t, `"status":"PAID","charges":\[\{"id":"[^"]+"\}\]`, finished.Body)
	require.Equal(t, replayOf(finished), withoutNote(current.Retry(ctx, order("TEST_SLOW"))))
	require.Equal(t, 2, charges())
	require.JSONEq(t, `{"data": {"orders": {"nodes": [{"status": "PAID"}, {"status": "PAID"}]}}}`,
		current.Send(ctx, signed(`{ orders { nodes { status } } }`)).Body)
}
