package shop_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// Stored keys are found by the scope's text, so a release that changed it would run every retry again.
func TestTheTextOfTheScopeNeverChanges(t *testing.T) {
	f := newFixture(t, openSQLite(t), openSQLite(t))
	require.Empty(t, shop.Scope(t.Context()))
	require.Equal(t, "workspace_1", shop.Scope(shop.ActFor(t.Context(), "workspace_1")))
	require.Equal(t, shop.WorkspaceID(f.ctx), shop.Scope(f.ctx))

	token, err := f.IssueCustomerToken(f.ctx, "User-1")
	require.NoError(t, err)
	customer, err := f.Authenticate(t.Context(), token)
	require.NoError(t, err)
	require.Equal(t, shop.WorkspaceID(f.ctx)+"/User-1", shop.Scope(customer))
}
