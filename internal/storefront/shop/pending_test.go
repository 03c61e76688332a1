package shop_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// Claims span all workspaces, so these rules have databases that no other rule leaves pending rows in.
func TestPendingWork(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"SQLite": nil, "PostgreSQL": testserver.Postgres} {
		t.Run(name, func(t *testing.T) {
			db, ledger := openSQLite(t), openSQLite(t)
			if url != nil {
				db = openPostgres(t, url(t))
			}
			for name, rule := range map[string]func(*fixture){
				"racing processes claim each row once":               racingClaims,
				"a row that stays unconfirmed waits for its lease":   unconfirmedAgain,
				"a charge on a canceled order is refunded":           abandonedCancellation,
				"a message is given up once its key is too old":      abandonedSMS,
				"a request that has its row is not refused on rerun": stricterRules,
			} {
				t.Run(name, func(t *testing.T) { rule(newFixture(t, db, ledger)) })
			}
		})
	}
}

// later makes every pending row, and its lease, older.
func (f *fixture) later(by time.Duration) {
	for _, table := range []string{"payments", "top_ups", "sms_messages"} {
		_, err := f.db.ExecContext(f.ctx, `UPDATE `+table+` SET created_at = created_at - $1, held_until = held_until - $1
			WHERE status = 'PENDING'`, by.Microseconds())
		require.NoError(f, err)
	}
}

// finishAll returns the status or error code of each row that it could claim.
func (f *fixture) finishAll() (results []string) {
	claimed, err := f.ClaimUnfinished(f.Context(), 5, time.Minute)
	assert.NoError(f, err)
	for _, row := range claimed {
		status, err := f.Finish(f.Context(), row)
		results = append(results, status+string(codeOf(err)))
	}
	return results
}

func (f *fixture) processorDown(down bool) {
	f.processor.around = nil
	if down {
		f.processor.around = func(func() error) error { return errUnreachable }
	}
}

func racingClaims(f *fixture) {
	var orders []*shop.Order
	for range 20 {
		orders = append(orders, f.order(sandbox.FailsAfterCharging))
	}
	require.Empty(f, f.finishAll(), "a young row is left to its request")
	f.later(time.Minute)
	var mu sync.Mutex
	var results []string
	finish := func(int) {
		some := f.finishAll()
		mu.Lock()
		defer mu.Unlock()
		results = append(results, some...)
	}
	for range 4 {
		together(8, finish)
	}
	require.Equal(f, strings.Repeat("SUCCEEDED", len(orders)), strings.Join(results, ""))
	for _, order := range orders {
		f.requireMoved(order.ID, oneCharge, nil)
	}
}

func unconfirmedAgain(f *fixture) {
	f.processorDown(true)
	order := f.order(sandbox.Declines)
	f.later(time.Minute)
	require.Equal(f, []string{"PAYMENT_UNCONFIRMED"}, f.finishAll())
	f.processorDown(false)
	require.Empty(f, f.finishAll())
	f.later(time.Minute)
	require.Equal(f, []string{"DECLINED"}, f.finishAll())
	require.Equal(f, shop.OrderPaymentFailed, f.reload(order.ID).Status())
}

func abandonedCancellation(f *fixture) {
	f.processorDown(true)
	order := f.order(sandbox.Succeeds)
	_, err := f.CancelOrder(f.call(), order.ID)
	require.Equal(f, shop.PaymentUnconfirmed, codeOf(err))
	f.processorDown(false)
	for range 2 { // The charge, and then its refund.
		f.later(time.Minute)
		require.Equal(f, []string{"SUCCEEDED"}, f.finishAll())
	}
	f.requireMoved(order.ID, oneCharge, oneCharge)
}

func abandonedSMS(f *fixture) {
	_, err := f.SendSMSWithKey(f.call(), "abandoned", shop.SMSInput{To: sandbox.FailsAfterSending, Text: "hello"})
	require.Equal(f, shop.SMSUnconfirmed, codeOf(err))
	f.age("abandoned", shop.SMSKeyWindow)
	require.Equal(f, []string{"SMS_OUTCOME_UNKNOWN"}, f.finishAll())
	f.later(time.Hour)
	require.Empty(f, f.finishAll())
	require.Equal(f, 1, f.delivered("abandoned"))
}

// The first release had no journal, and took 100.000 for 100.
func stricterRules(f *fixture) {
	create := func(total string) error {
		return f.attempt("k", func(ctx context.Context) error {
			_, err := f.CreateOrder(ctx, shop.OrderInput{CurrencyCode: "USD", GrandTotal: f.amount(total), PaymentMethod: sandbox.FailsAfterCharging})
			return err
		})
	}
	require.Equal(f, shop.PaymentUnconfirmed, codeOf(create("100")))
	_, err := f.db.ExecContext(f.ctx, `DELETE FROM gqlonce_steps`)
	require.NoError(f, err)
	require.NoError(f, create("100.000"))
	require.Len(f, f.orders(), 1)
	f.requireMoved(f.orders()[0].ID, oneCharge, nil)
}
