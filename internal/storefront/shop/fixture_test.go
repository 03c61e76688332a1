package shop_test

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// fixture is a fresh workspace in a shop with the real sandboxes.
type fixture struct {
	*testing.T
	*shop.Shop
	ctx        context.Context
	db, ledger *database.DB
	sandbox    *sandbox.Sandbox
	processor  *faultyProcessor
	carrier    *faultyCarrier
	guard      *guard.Guard
}

func openSQLite(t *testing.T) *database.DB {
	t.Helper()
	db, err := database.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func openPostgres(t *testing.T, url string) *database.DB {
	t.Helper()
	db, err := database.OpenPostgres(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func newFixture(t *testing.T, db, ledger *database.DB) *fixture {
	t.Helper()
	sandboxes, err := sandbox.New(t.Context(), ledger, time.Millisecond)
	require.NoError(t, err)
	f := &fixture{T: t, db: db, ledger: ledger, sandbox: sandboxes, processor: &faultyProcessor{Processor: sandboxes}}
	f.carrier = &faultyCarrier{Carrier: sandboxes}
	f.Shop, err = shop.New(t.Context(), db, f.processor, f.carrier, sandboxes, sandboxes)
	require.NoError(t, err)
	t.Cleanup(f.Close)
	f.guard, err = guard.New(guard.Config{Store: memstore.New(), Scope: shop.WorkspaceID, Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	f.ctx = f.newWorkspace()
	return f
}

// call is a new call without a key, in the fixture's workspace.
func (f *fixture) call() context.Context { return guard.Unkeyed(f.ctx) }

func (f *fixture) newWorkspace() context.Context {
	token, _, err := f.IssueToken(f.Context(), rand.Text())
	require.NoError(f, err)
	ctx, err := f.Authenticate(f.Context(), token)
	require.NoError(f, err)
	return guard.Unkeyed(ctx)
}

func (f *fixture) amount(text string) shop.Amount {
	amount, err := shop.ParseAmount(text)
	require.NoError(f, err)
	return amount
}

// input is for an order of USD 100.
func (f *fixture) input(method string) shop.OrderInput {
	return shop.OrderInput{CurrencyCode: "USD", GrandTotal: f.amount("100"), PaymentMethod: method}
}

// order places an order, whose charge may be left unconfirmed.
func (f *fixture) order(method string) *shop.Order {
	order, err := f.CreateOrder(f.call(), f.input(method))
	if e, ok := errors.AsType[*shop.Error](err); ok && e.Code == shop.PaymentUnconfirmed {
		return f.reload(e.OrderID)
	}
	require.NoError(f, err)
	return order
}

func (f *fixture) reload(id string) *shop.Order {
	order, err := f.Order(f.call(), id)
	require.NoError(f, err)
	return order
}

func (f *fixture) orders() []*shop.Order {
	page, err := f.Orders(f.call(), nil, shop.MaxPageSize, nil)
	require.NoError(f, err)
	return page.Nodes
}

// requireMoved checks the processor's ledger, which knows what really happened to the buyer's money.
func (f *fixture) requireMoved(orderID string, charged, refunded []string) {
	f.Helper()
	amounts := func(kind string) []string {
		rows, err := database.Select(f.call(), f.ledger, func(amount *string) []any { return []any{amount} },
			`SELECT amount FROM sandbox_transfers WHERE order_id = $1 AND NOT declined AND charge_key IS `+kind, orderID)
		require.NoError(f, err)
		var all []string
		for _, amount := range rows {
			all = append(all, *amount)
		}
		return all
	}
	require.ElementsMatch(f, charged, amounts("NULL"), "charges")
	require.ElementsMatch(f, refunded, amounts("NOT NULL"), "refunds")
}

func codeOf(err error) shop.Code {
	if e, ok := errors.AsType[*shop.Error](err); ok {
		return e.Code
	}
	return ""
}

func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

// faultyProcessor passes each transfer through around, if that is set.
type faultyProcessor struct {
	shop.Processor
	around func(send func() error) error
}

func (p *faultyProcessor) Charge(ctx context.Context, t shop.Transfer) error {
	return p.call(func() error { return p.Processor.Charge(ctx, t) })
}

func (p *faultyProcessor) Refund(ctx context.Context, chargeKey string, t shop.Transfer) error {
	return p.call(func() error { return p.Processor.Refund(ctx, chargeKey, t) })
}

func (p *faultyProcessor) call(send func() error) error {
	if p.around == nil {
		return send()
	}
	return p.around(send)
}

// faultyCarrier loses each booking on its way there while it is down.
type faultyCarrier struct {
	shop.Carrier
	down bool
}

func (c *faultyCarrier) Book(ctx context.Context, reference, orderID, serviceLevel string) (string, error) {
	if c.down {
		return "", errUnreachable
	}
	return c.Carrier.Book(ctx, reference, orderID, serviceLevel)
}

// attempt runs work under a key and records no answer, as after a crash, so that the next attempt is a rerun.
func (f *fixture) attempt(key string, work func(context.Context) error) error {
	attempt, refused := f.guard.Adapter().Begin(f.call(), adapter.Request{Key: key, Rerun: true, Wait: time.Minute})
	require.NoError(f, refused)
	defer attempt.Close()
	return work(attempt.Context())
}
