package steps

import (
	"context"
	"errors"

	"github.com/gqlonce/gqlonce/guard"
)

func (s *shop) Mutation() MutationResolver { return s }
func (s *shop) Query() QueryResolver       { return s }
func (s *shop) Order() OrderResolver       { return s }
func (s *shop) Desk() DeskResolver         { return desk{s} }

func (*shop) Ready(context.Context) (bool, error)      { return true, nil }
func (*shop) Retail(context.Context) (*Desk, error)    { return &Desk{}, nil }
func (*shop) Wholesale(context.Context) (*Desk, error) { return &Desk{}, nil }

func (s *shop) HeldOrderCreate(ctx context.Context, item string, quantity int) (*Order, error) {
	return s.OrderCreate(ctx, item, quantity)
}

func (s *shop) Total(ctx context.Context, order *Order) (string, error) {
	return s.services.Price(ctx, order.ID)
}

type desk struct{ shop *shop }

func (d desk) OrderCreate(ctx context.Context, _ *Desk, item string, quantity int) (*Order, error) {
	order, err := d.shop.OrderCreate(ctx, item, quantity)
	if errors.Is(err, errQuantity) {
		guard.NoEffect(ctx) // This is true of the one child, so it must not free its siblings' key.
	}
	return order, err
}

func (d desk) SmsSend(ctx context.Context, _ *Desk, to string) (*string, error) {
	return d.shop.SmsSend(ctx, to)
}
