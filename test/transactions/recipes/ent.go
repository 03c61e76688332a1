package recipes

import (
	"context"

	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/test/transactions/entshop/ent"
)

// Ent places orders through an ent client that was generated with the sql/execquery feature.
type Ent struct {
	Client  *ent.Client
	Journal *step.Journal
}

// Inside begins and commits its own transaction.
func (r Ent) Inside(ctx context.Context, customer string) (int, error) {
	tx, err := r.Client.Tx(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	id, err := step.Tx(ctx, r.Journal, tx, "order", func() (int, error) {
		return createOrder(ctx, tx, customer)
	})
	if err != nil {
		return 0, err
	}
	return id, tx.Commit()
}

// Around joins the transaction of entgql's Transactioner.
func (r Ent) Around(ctx context.Context, customer string) (int, error) {
	tx := ent.TxFromContext(ctx)
	return step.Tx(ctx, r.Journal, tx, "order", func() (int, error) {
		return createOrder(ctx, tx, customer)
	})
}

func createOrder(ctx context.Context, tx *ent.Tx, customer string) (int, error) {
	order, err := tx.Order.Create().SetCustomer(customer).Save(ctx)
	if err != nil {
		return 0, err
	}
	return order.ID, nil
}
