package shop_test

import (
	"context"
	"crypto/rand"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
)

func (f *fixture) wallet() *shop.Wallet {
	wallet, err := f.Wallet(f.call())
	require.NoError(f, err)
	return wallet
}

func (f *fixture) topUp(key, amount, method string) (topUp *shop.TopUp, err error) {
	err = f.attempt(key, func(ctx context.Context) (err error) {
		topUp, err = f.TopUpWallet(ctx, shop.TopUpInput{Amount: f.amount(amount), PaymentMethod: method})
		return err
	})
	return topUp, err
}

func (f *fixture) exec(statement string) {
	_, err := f.db.ExecContext(f.call(), statement+` WHERE workspace_id = $1`, shop.WorkspaceID(f.call()))
	require.NoError(f, err)
}

func activation(f *fixture) {
	token, _, err := f.IssueUnfundedToken(f.call(), rand.Text())
	require.NoError(f, err)
	f.ctx, err = f.Authenticate(f.call(), token)
	require.NoError(f, err)
	addSource := func() error {
		_, err := f.AddSource(f.call(), rand.Text(), shop.SourceSettings{Provider: "stripe"}, "secret", false)
		return err
	}

	for _, amount := range []string{"19.99", "20.001", "-20", "100000.01"} {
		_, err = f.topUp(rand.Text(), amount, sandbox.Succeeds)
		require.Equal(f, shop.InvalidInput, codeOf(err), amount)
	}
	declined, err := f.topUp("a", "20", sandbox.Declines)
	require.NoError(f, err)
	require.Equal(f, shop.Declined, declined.Status)
	require.ErrorContains(f, addSource(), "walletTopUp")

	for _, amount := range []string{"2e1", "0.29"} {
		_, err = f.topUp(rand.Text(), amount, sandbox.Succeeds)
		require.NoError(f, err)
	}
	require.Equal(f, "20.29", f.wallet().Balance().String())
	require.NoError(f, addSource())
}

func rerunTopUp(f *fixture) {
	_, err := f.topUp("k", "30", sandbox.FailsAfterCharging)
	require.Equal(f, shop.PaymentUnconfirmed, codeOf(err))
	require.Equal(f, "20.00", f.wallet().Balance().String())

	// Each of these finds the first one pending, or settled by another.
	together(10, func(int) {
		_, err := f.topUp(rand.Text(), "1", sandbox.Slow)
		assert.NoError(f, err)
	})
	require.Equal(f, "60.00", f.wallet().Balance().String())

	topUp, err := f.topUp("k", "30", sandbox.FailsAfterCharging)
	require.NoError(f, err)
	require.Equal(f, shop.Succeeded, topUp.Status)
	require.Equal(f, "60.00", f.wallet().Balance().String())
	f.requireMoved(topUp.ID, []string{"30.00"}, nil)
}

func emptyWallet(f *fixture) {
	f.exec(`UPDATE wallets SET cents = 1`)
	for range 3 {
		f.receive(sms("hello"))
	}
	require.Len(f, f.inbox(), 3)
	require.Equal(f, "-0.02", f.wallet().Balance().String())

	page, err := f.wallet().Debits(f.call(), 2, nil)
	require.NoError(f, err)
	require.True(f, page.PageInfo.HasNextPage)
	rest, err := f.wallet().Debits(f.call(), 2, page.PageInfo.EndCursor)
	require.NoError(f, err)
	require.Len(f, rest.Nodes, 1)
	require.Equal(f, f.inbox()[2].ID, rest.Nodes[0].MessageID)
	_, err = f.wallet().Debits(f.newWorkspace(), 2, page.PageInfo.EndCursor)
	require.Equal(f, shop.InvalidInput, codeOf(err))
}

func monthlyFlag(f *fixture) {
	f.receive(sms("hello"))
	f.exec(`UPDATE wallet_months SET cents = 89998`)
	f.receive(sms("hello"))
	require.False(f, f.wallet().Flagged())
	f.receive(sms("hello"))
	require.True(f, f.wallet().Flagged())
	require.Equal(f, "900.00", f.wallet().MonthSpend().String())

	f.exec(`UPDATE wallet_months SET month = '2001-01'`)
	f.receive(sms("hello"))
	require.False(f, f.wallet().Flagged())
	require.Equal(f, "0.01", f.wallet().MonthSpend().String())
	require.Equal(f, 4, f.wallet().DebitCount)
}

func TestWorkspaceFromBeforeWalletsGetsOne(t *testing.T) {
	t.Parallel()
	db := openSQLite(t)
	old, err := os.ReadFile("migrations/00001_shop.sql")
	require.NoError(t, err)
	require.NoError(t, db.Migrate(t.Context(), "shop", fstest.MapFS{"00001_shop.sql": {Data: old}}))
	_, err = db.ExecContext(t.Context(), `INSERT INTO workspaces (id, name) VALUES ('w', 'old')`)
	require.NoError(t, err)

	f := newFixture(t, db, openSQLite(t))
	f.ctx = shop.ActFor(t.Context(), "w")
	require.True(t, f.wallet().Active)
	require.Equal(t, "20.00", f.wallet().Balance().String())
}
