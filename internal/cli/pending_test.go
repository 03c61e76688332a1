package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
)

// agePending spares a test the time for which a pending row is left to its request.
func (d *deployment) agePending() {
	db := d.open("shop.db")
	defer db.Close()
	for _, table := range []string{"payments", "top_ups", "sms_messages"} {
		_, err := db.ExecContext(d.t.Context(), `UPDATE `+table+` SET created_at = created_at - $1 WHERE status = 'PENDING'`, time.Minute.Microseconds())
		require.NoError(d.t, err)
	}
}

func TestAfterACrashWithNoRetryReplicasFinishPendingWorkOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *deployment) {
		token := d.token("demo")
		doomed := d.serve().as(token)
		replicas := []*server{d.serve("--no-worker").as(token), d.serve("--no-worker").as(token)}
		documents := []string{
			orderCreate("order", "TEST_SLOW"),
			`mutation { walletTopUp(idempotencyKey: "top-up", input: {amount: 30, paymentMethod: TEST_SLOW}) { status } }`,
			fmt.Sprintf(`mutation { smsSend(idempotencyKey: "sms", input: {to: %q, text: "hello"}) { status } }`, sandbox.SlowNumber),
		}
		var interrupted []<-chan reply
		for _, document := range documents {
			interrupted = append(interrupted, doomed.inBackground(t.Context(), document))
		}
		d.awaitLedger("transfers", 2)
		d.awaitLedger("sms", 1)
		doomed.Kill()
		for _, r := range interrupted {
			require.Empty(t, (<-r).body)
		}
		s := replicas[0]
		order := s.query(`{ orders { nodes { id status } } }`)
		require.Equal(t, "PAYMENT_PENDING", order.field("status"))

		d.agePending()
		logs := func() string { return replicas[0].Output() + replicas[1].Output() }
		finished := func() int { return strings.Count(logs(), "pending work finished") }
		require.Eventually(t, func() bool { return finished() >= len(documents) }, patience, 10*time.Millisecond)
		assert.Regexp(t, `"level":"info".*"orderId":"`+order.field("id")+`","status":"SUCCEEDED"`, logs())
		record := decode[struct{ ID string }](t, d.keys("show", "--json", "--scope", "demo", "--key", "order").stdout).ID
		assert.Regexp(t, record+`.*"orderId":"`+order.field("id"), logs(), "the key leads to its order")
		assert.Equal(t, "PAID", s.query(`{ orders { nodes { status } } }`).field("status"))
		assert.Equal(t, "50.00", s.query(`{ wallet { balance } }`).field("balance"))
		assert.Equal(t, "SENT", s.smsPage("").Data[0].Status)

		for i, status := range []string{"PAID", "SUCCEEDED", "SENT"} {
			assert.Equal(t, status, s.query(documents[i]).field("status"), "a late retry")
		}
		assert.Equal(t, "50.00", s.query(`{ wallet { balance } }`).field("balance"))
		assert.Equal(t, []int{2, 1, len(documents)}, []int{d.ledger("transfers"), d.ledger("sms"), finished()})
	})
}
