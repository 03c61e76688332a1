package shop_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestRulesOnSQLite(t *testing.T) {
	t.Parallel()
	testRules(t, openSQLite(t), openSQLite(t))
}

func TestRulesOnPostgreSQL(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t)
	testRules(t, openPostgres(t, url), openPostgres(t, url))
}

func testRules(t *testing.T, db, ledger *database.DB) {
	for name, rule := range map[string]func(*fixture){
		"a declined order is charged once by racing retries":    racingBillingRetries,
		"an unconfirmed charge is confirmed, not repeated":      unconfirmedCharge,
		"a retry follows a pending charge that was declined":    pendingDecline,
		"a rerun finishes the work wherever it stopped":         reruns,
		"a rerun of a declined retry makes no second attempt":   declinedRerun,
		"concurrent upserts make one order and one charge":      upserts,
		"an external id is not given to a different order":      externalIDConflicts,
		"racing refunds never exceed the payment":               racingRefunds,
		"a declined refund stays owed and is paid once":         declinedRefund,
		"cancelling refunds what is left, once":                 cancelRefunds,
		"cancelling during a charge leaves the buyer whole":     cancelDuringCharge,
		"cancelling races with retries, refunds and shipments":  cancelRaces,
		"only a paid order ships, and then it cannot be undone": shipping,
		"an unconfirmed booking leaves a trace":                 unconfirmedBooking,
		"a booking that never arrived is made by the rerun":     lostBooking,
		"bad input is refused and frees the key":                badInput,
		"workspaces see nothing of each other":                  isolation,
		"pages hold each order once":                            paging,
		"a workspace keeps its earlier tokens":                  tokens,
		"the SMS carrier honours a key for three hours":         smsCarrierWindow,
		"one key sends one SMS, as it was written":              racingSMS,
		"a pending SMS is re-sent only while that is safe":      unconfirmedSMS,
		"an SMS is text of up to 1,600 characters":              smsText,
		"it takes USD 20 to activate a workspace":               activation,
		"an unconfirmed top-up is credited once":                rerunTopUp,
		"an empty wallet loses no message":                      emptyWallet,
		"the flag follows this month's spend":                   monthlyFlag,
		"racing deliveries have each effect once":               racingDeliveries,
		"a failed debit leaves no inbox row":                    failedDebit,
		"the inbox keeps any bytes":                             oddBytes,
		"keywords match as people type them":                    keywordSpellings,
		"each stored spelling of a keyword keeps its reply":     storedSpellings,
		"a workspace has up to 200 keywords":                    keywordLimit,
		"a workspace has one webhook, its own":                  oneWebhook,
		"a forward is leased, retried, given up and re-driven":  forwardLife,
		"old twins are pruned":                                  prunedTwins,
	} {
		t.Run(name, func(t *testing.T) { rule(newFixture(t, db, ledger)) })
	}
}

var (
	oneCharge      = []string{"100.00"}
	errUnreachable = errors.New("unreachable")
)

func racingBillingRetries(f *fixture) {
	order := f.order(sandbox.Declines)
	require.Equal(f, shop.OrderPaymentFailed, order.Status())
	f.requireMoved(order.ID, nil, nil)

	together(20, func(i int) {
		method := []string{sandbox.Declines, sandbox.Slow}[i%2]
		retried, err := f.RetryOrderBilling(f.call(), order.ID, method)
		if assert.NoError(f, err) && method == sandbox.Slow {
			assert.Equal(f, shop.OrderPaid, retried.Status())
		}
	})
	f.requireMoved(order.ID, oneCharge, nil)
}

func unconfirmedCharge(f *fixture) {
	order := f.order(sandbox.FailsAfterCharging)
	require.Equal(f, shop.OrderPaymentPending, order.Status())
	f.requireMoved(order.ID, oneCharge, nil)
	_, err := f.CreateRefund(f.call(), shop.RefundInput{OrderID: order.ID, Amount: f.amount("1")})
	require.Equal(f, shop.Conflict, codeOf(err))

	order, err = f.RetryOrderBilling(f.call(), order.ID, sandbox.Succeeds)
	require.NoError(f, err)
	require.Equal(f, shop.OrderPaid, order.Status())
	require.Len(f, order.Charges, 1)
	f.requireMoved(order.ID, oneCharge, nil)
}

func pendingDecline(f *fixture) {
	f.processor.around = func(func() error) error { return errUnreachable }
	order := f.order(sandbox.Declines)
	f.processor.around = nil

	order, err := f.RetryOrderBilling(f.call(), order.ID, sandbox.Succeeds)
	require.NoError(f, err)
	require.Len(f, order.Charges, 2)
	require.Equal(f, shop.Declined, order.Charges[0].Status)
	f.requireMoved(order.ID, oneCharge, nil)
}

func reruns(f *fixture) {
	for _, fault := range []func(send func() error) error{
		func(func() error) error { return errUnreachable },
		func(send func() error) error { _ = send(); return errUnreachable },
	} {
		// Stopped at the processor, then finished, then run again as if its answer had been lost.
		thrice := func(work func(ctx context.Context) error) {
			key := rand.Text()
			f.processor.around = fault
			require.Equal(f, shop.PaymentUnconfirmed, codeOf(f.attempt(key, work)))
			f.processor.around = nil
			require.NoError(f, f.attempt(key, work))
			require.NoError(f, f.attempt(key, work))
		}
		f.ctx = f.newWorkspace()
		thrice(func(ctx context.Context) error {
			_, err := f.CreateOrder(ctx, f.input(sandbox.Succeeds))
			return err
		})
		require.Len(f, f.orders(), 1)
		id := f.orders()[0].ID
		thrice(func(ctx context.Context) error {
			_, err := f.CreateRefund(ctx, shop.RefundInput{OrderID: id, Amount: f.amount("60")})
			return err
		})
		thrice(func(ctx context.Context) error {
			_, err := f.CancelOrder(ctx, id)
			return err
		})
		f.requireMoved(id, oneCharge, []string{"60.00", "40.00"})

		id = f.order(sandbox.Declines).ID
		thrice(func(ctx context.Context) error {
			_, err := f.RetryOrderBilling(ctx, id, sandbox.Succeeds)
			return err
		})
		f.requireMoved(id, oneCharge, nil)
	}
}

func declinedRerun(f *fixture) {
	id := f.order(sandbox.Declines).ID
	for range 2 {
		require.NoError(f, f.attempt("retry", func(ctx context.Context) error {
			_, err := f.RetryOrderBilling(ctx, id, sandbox.Declines)
			return err
		}))
	}
	require.Len(f, f.reload(id).Charges, 2)
}

func upserts(f *fixture) {
	in := f.input(sandbox.Slow)
	in.ExternalID = new("cart-1")
	together(50, func(int) {
		if order, err := f.UpsertOrder(f.call(), in); assert.NoError(f, err) {
			assert.Equal(f, shop.OrderPaid, order.Status())
		}
	})
	require.Len(f, f.orders(), 1)
	f.requireMoved(f.orders()[0].ID, oneCharge, nil)
}

func externalIDConflicts(f *fixture) {
	in := f.input(sandbox.Succeeds)
	in.ExternalID = new(" it's; --é ")
	first, err := f.CreateOrder(f.call(), in)
	require.NoError(f, err)
	found, err := f.OrderByExternalID(f.call(), "it's; --é")
	require.NoError(f, err)
	require.Equal(f, first, found)

	_, err = f.CreateOrder(f.call(), in)
	require.Equal(f, shop.Conflict, codeOf(err))
	in.GrandTotal = f.amount("99")
	_, err = f.UpsertOrder(f.call(), in)
	require.Equal(f, shop.Conflict, codeOf(err))
	require.Len(f, f.orders(), 1)
}

func racingRefunds(f *fixture) {
	order := f.order(sandbox.Slow)
	var refused atomic.Int32
	together(20, func(int) {
		if _, err := f.CreateRefund(f.call(), shop.RefundInput{OrderID: order.ID, Amount: f.amount("33.33")}); err != nil {
			assert.Equal(f, shop.Conflict, codeOf(err))
			refused.Add(1)
		}
	})
	require.EqualValues(f, 17, refused.Load())
	require.Equal(f, "0.01", f.reload(order.ID).AmountRefundable().String())
	f.requireMoved(order.ID, oneCharge, []string{"33.33", "33.33", "33.33"})
}

func declinedRefund(f *fixture) {
	order := f.order(sandbox.DeclinesFirstRefund)
	in := shop.RefundInput{OrderID: order.ID, Amount: f.amount("70")}
	refund, err := f.CreateRefund(f.call(), in)
	require.NoError(f, err)
	require.Equal(f, shop.Declined, refund.Status())
	_, err = f.CreateRefund(f.call(), in)
	require.ErrorContains(f, err, "only 30.00 USD")

	together(10, func(int) {
		if paid, err := f.RetryRefundBilling(f.call(), refund.ID); assert.NoError(f, err) {
			assert.Equal(f, shop.Succeeded, paid.Status())
		}
	})
	f.requireMoved(order.ID, oneCharge, []string{"70.00"})
}

func cancelRefunds(f *fixture) {
	order := f.order(sandbox.Succeeds)
	_, err := f.CreateRefund(f.call(), shop.RefundInput{OrderID: order.ID, Amount: f.amount("0.1")})
	require.NoError(f, err)
	together(10, func(int) {
		if canceled, err := f.CancelOrder(f.call(), order.ID); assert.NoError(f, err) {
			assert.Equal(f, shop.OrderCanceled, canceled.Status())
		}
	})
	f.requireMoved(order.ID, oneCharge, []string{"0.10", "99.90"})
	_, err = f.RetryOrderBilling(f.call(), order.ID, sandbox.Succeeds)
	require.Equal(f, shop.Conflict, codeOf(err))
}

func cancelDuringCharge(f *fixture) {
	f.processor.around = func(send func() error) error {
		f.processor.around = nil
		_, err := f.CancelOrder(f.call(), f.orders()[0].ID)
		require.NoError(f, err)
		return send()
	}
	order := f.order(sandbox.Succeeds)
	require.Equal(f, shop.OrderCanceled, order.Status())
	f.requireMoved(order.ID, oneCharge, oneCharge)
}

func cancelRaces(f *fixture) {
	for round := range 12 {
		id := f.order([]string{sandbox.Declines, sandbox.Succeeds}[round%2]).ID
		together(4, func(i int) {
			var err error
			switch (i + round/2) % 4 {
			case 0:
				_, err = f.CancelOrder(f.call(), id)
			case 1:
				_, err = f.RetryOrderBilling(f.call(), id, sandbox.Slow)
			case 2:
				_, err = f.CreateRefund(f.call(), shop.RefundInput{OrderID: id, Amount: f.amount("100")})
			case 3:
				_, err = f.CreateShipment(f.call(), shop.ShipmentInput{OrderID: id, ServiceLevel: sandbox.Standard})
			}
			if err != nil {
				assert.Equal(f, shop.Conflict, codeOf(err), err)
			}
		})
		order := f.reload(id)
		require.NotEqual(f, order.Status() == shop.OrderCanceled, len(order.Shipments) > 0, "either canceled or shipped")
		switch {
		case len(order.Refunds) > 0:
			f.requireMoved(id, oneCharge, oneCharge)
		case order.Status() == shop.OrderCanceled:
			f.requireMoved(id, nil, nil)
		default:
			f.requireMoved(id, oneCharge, nil)
		}
	}
}

func shipping(f *fixture) {
	in := shop.ShipmentInput{OrderID: f.order(sandbox.Declines).ID, ServiceLevel: sandbox.Slow}
	_, err := f.CreateShipment(f.call(), in)
	require.Equal(f, shop.Conflict, codeOf(err))

	in.OrderID = f.order(sandbox.Succeeds).ID
	shipment, err := f.CreateShipment(f.call(), in)
	require.NoError(f, err)
	require.NotNil(f, shipment.TrackingNumber)
	require.Equal(f, []*shop.Shipment{shipment}, f.reload(in.OrderID).Shipments)
	_, err = f.CancelOrder(f.call(), in.OrderID)
	require.Equal(f, shop.Conflict, codeOf(err))
}

func unconfirmedBooking(f *fixture) {
	id := f.order(sandbox.Succeeds).ID
	_, err := f.CreateShipment(f.call(), shop.ShipmentInput{OrderID: id, ServiceLevel: sandbox.FailsAfterBooking})
	require.Equal(f, shop.ShipmentUnconfirmed, codeOf(err))
	shipments := f.reload(id).Shipments
	require.Len(f, shipments, 1)
	require.Nil(f, shipments[0].TrackingNumber)
}

func lostBooking(f *fixture) {
	in := shop.ShipmentInput{OrderID: f.order(sandbox.Succeeds).ID, ServiceLevel: sandbox.Standard}
	ship := func(limit time.Duration) error {
		return f.attempt("k", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			_, err := f.CreateShipment(ctx, in)
			return err
		})
	}
	f.carrier.down = true
	require.ErrorIs(f, ship(3*time.Second), errUnreachable) // The rerun waits for this deadline.
	f.carrier.down = false
	require.NoError(f, ship(time.Minute))

	shipments := f.reload(in.OrderID).Shipments
	require.Len(f, shipments, 1)
	booked, found, err := f.sandbox.FindParcel(f.Context(), shipments[0].ID)
	require.NoError(f, err)
	require.True(f, found)
	require.Equal(f, &booked, shipments[0].TrackingNumber)
}

func badInput(f *fixture) {
	for message, spoil := range map[string]func(*shop.OrderInput){
		"more than zero":           func(in *shop.OrderInput) { in.GrandTotal = f.amount("-1") },
		"USD has 2 decimal places": func(in *shop.OrderInput) { in.GrandTotal = f.amount("1.001") },
		"JPY has 0 decimal places": func(in *shop.OrderInput) { in.GrandTotal, in.CurrencyCode = f.amount("1.5"), "JPY" },
		"not an ISO 4217 code":     func(in *shop.OrderInput) { in.CurrencyCode = "DOLLARS" },
		"externalId is blank":      func(in *shop.OrderInput) { in.ExternalID = new(" \t") },
		"without NUL":              func(in *shop.OrderInput) { in.ExternalID = new("a\x00b") },
		"must be UTF-8":            func(in *shop.OrderInput) { in.ExternalID = new("\xff") },
		"longer than 255":          func(in *shop.OrderInput) { in.ExternalID = new(strings.Repeat("é", 256)) },
	} {
		in := f.input(sandbox.Succeeds)
		spoil(&in)
		err := f.attempt(message, func(ctx context.Context) error {
			_, err := f.CreateOrder(ctx, in)
			return err
		})
		require.ErrorContains(f, err, message)
		require.Equal(f, shop.InvalidInput, codeOf(err))
		status, err := f.guard.Lookup(f.call(), message)
		require.NoError(f, err)
		require.Equal(f, guard.Unseen, status.State)
	}
	require.Empty(f, f.orders())
}

func isolation(f *fixture) {
	in := f.input(sandbox.DeclinesFirstRefund)
	in.ExternalID = new("cart-1")
	order, err := f.UpsertOrder(f.call(), in)
	require.NoError(f, err)
	refundInput := shop.RefundInput{OrderID: order.ID, Amount: f.amount("1")}
	refund, err := f.CreateRefund(f.call(), refundInput)
	require.NoError(f, err)

	f.ctx = f.newWorkspace()
	require.Nil(f, f.reload(order.ID))
	require.Empty(f, f.orders())
	_, cancel := f.CancelOrder(f.call(), order.ID)
	_, bill := f.RetryOrderBilling(f.call(), order.ID, sandbox.Succeeds)
	_, refundAgain := f.CreateRefund(f.call(), refundInput)
	_, payOut := f.RetryRefundBilling(f.call(), refund.ID)
	_, ship := f.CreateShipment(f.call(), shop.ShipmentInput{OrderID: order.ID})
	for _, err := range []error{cancel, bill, refundAgain, payOut, ship} {
		require.Equal(f, shop.NotFound, codeOf(err))
	}
	own, err := f.UpsertOrder(f.call(), in)
	require.NoError(f, err)
	require.NotEqual(f, order.ID, own.ID)
}

func paging(f *fixture) {
	var placed []*shop.Order
	for range 6 {
		placed = append(placed, f.order(sandbox.Succeeds))
	}
	var listed []*shop.Order
	for info := (shop.PageInfo{HasNextPage: true}); info.HasNextPage; {
		page, err := f.Orders(f.call(), &placed[1].CreatedAt, 2, info.EndCursor)
		require.NoError(f, err)
		listed, info = append(listed, page.Nodes...), page.PageInfo
	}
	require.Equal(f, placed[1:], listed)

	_, err := f.Orders(f.call(), nil, shop.MaxPageSize+1, nil)
	require.Equal(f, shop.InvalidInput, codeOf(err))
	_, err = f.Orders(f.call(), nil, 1, new("made up"))
	require.Equal(f, shop.InvalidInput, codeOf(err))
}

func tokens(f *fixture) {
	first, created, err := f.IssueToken(f.call(), "acme")
	require.NoError(f, err)
	require.True(f, created)
	second, created, err := f.IssueToken(f.call(), " ACME ")
	require.NoError(f, err)
	require.False(f, created)

	one, err := f.Authenticate(f.Context(), first)
	require.NoError(f, err)
	other, err := f.Authenticate(f.Context(), second)
	require.NoError(f, err)
	require.Equal(f, shop.WorkspaceID(one), shop.WorkspaceID(other))
	_, err = f.Authenticate(f.Context(), first+"\x00")
	require.Equal(f, shop.Unauthenticated, codeOf(err))
}

func TestAmountsAreReadExactlyOrRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"\t19.90\n": "19.90", "+5": "5", ".5": "0.5", "2E3": "2000", "99999999999.99": "99999999999.99"} {
		amount, err := shop.ParseAmount(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, amount.String())
	}
	for _, text := range []string{"", "1,50", "$5", "NaN", "1e11", "1e2147483647", "0e999999999", "1e-999999999", strings.Repeat("9", 1<<20)} {
		_, err := shop.ParseAmount(text)
		assert.Error(t, err, "%.20s", text)
	}
}
