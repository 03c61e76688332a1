package cli_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnyTokenCanBeRevokedAndEachStartReplacesThePrintedOne(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *deployment) {
		earlier, own := d.serve().token, d.token("sandbox")
		customer := strings.TrimSpace(d.run("", "workspace customer sandbox user-1"))
		s := d.serve()
		accepted := func() (all []bool) {
			for _, token := range []string{earlier, s.token, own, customer} {
				all = append(all, s.as(token).query("{ __typename }").status == http.StatusOK)
			}
			return all
		}
		require.Equal(t, []bool{false, true, true, true}, accepted())
		socket := s.dial(`{"credentialToken": "` + own + `"}`)
		require.Contains(t, socket.next(), "connection_ack")

		listed := d.run("", "token list --workspace sandbox")
		ids := regexp.MustCompile(`^\w{16}  \S+  workspace\n(\w{16})  \S+  customer "user-1"\n\w{16}  \S+  playground\n$`).FindStringSubmatch(listed)
		require.NotNil(t, ids, listed)
		assert.Equal(t, "Revoked: 2.\n", d.run("", "token revoke "+own+" "+ids[1]))
		assert.Equal(t, []bool{false, true, false, false}, accepted())
		socket.start(orderCreate("k", "TEST_SUCCEEDS"))
		assert.Contains(t, socket.next(), "UNAUTHENTICATED")
		assert.Zero(t, d.ledger("transfers"))

		_, err := d.try("", "token revoke "+own)
		require.ErrorContains(t, err, "no such token")
		assert.NotContains(t, err.Error(), own)
	})
}
