package steps

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/step"
)

type shop struct {
	db       *sql.DB
	journal  *step.Journal
	services services
}

const insertOrder = `INSERT INTO orders (item, quantity) VALUES ($1, $2) RETURNING id`

var errQuantity = errors.New("the quantity must be at least 1")

func (s *shop) OrdinaryOrderCreate(ctx context.Context, item string, quantity int) (*Order, error) {
	if quantity < 1 {
		return nil, errQuantity
	}
	var id string
	if err := s.db.QueryRowContext(ctx, insertOrder, item, quantity).Scan(&id); err != nil {
		return nil, err
	}
	charge, err := s.services.Charge(ctx, id, "")
	if err != nil {
		return nil, err
	}
	label, err := s.services.BookParcel(ctx, id)
	return &Order{ID: id, Charge: charge, Label: label}, err
}

func (s *shop) OrderCreate(ctx context.Context, item string, quantity int) (*Order, error) {
	if quantity < 1 {
		return nil, errQuantity
	}
	id, err := s.saveOrder(ctx, item, quantity)
	if err != nil {
		return nil, err
	}
	charge, err := s.services.Charge(ctx, id, guard.DownstreamKey(ctx, "charge"))
	if err != nil {
		return nil, err
	}
	label, err := s.bookParcel(ctx, id)
	return &Order{ID: id, Charge: charge, Label: label}, err
}

func (s *shop) saveOrder(ctx context.Context, item string, quantity int) (string, error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = tx.Rollback() }()
	id, err := step.Tx(ctx, s.journal, tx, "order", func() (id string, err error) {
		err = tx.QueryRowContext(ctx, insertOrder, item, quantity).Scan(&id)
		return id, err
	})
	if err != nil {
		return "", err
	}
	return id, tx.Commit()
}

func (s *shop) bookParcel(ctx context.Context, orderID string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // The carrier books within this time, or not at all.
	defer cancel()
	book := func(ctx context.Context) (string, error) { return s.services.BookParcel(ctx, orderID) }
	find := func(ctx context.Context) (string, bool, error) { return s.services.FindParcel(ctx, orderID) }
	return step.Once(ctx, s.journal, "parcel", book, step.Check(find))
}

// SmsSend has no Check, since the gateway cannot be asked what it has sent.
func (s *shop) SmsSend(ctx context.Context, to string) (*string, error) {
	id, err := step.Once(ctx, s.journal, "sms", func(ctx context.Context) (string, error) {
		id, err := s.services.SendSMS(ctx, to)
		if errors.Is(err, errRefused) { // The gateway says that it sent nothing, so a retry may try again.
			guard.NoEffect(ctx)
		}
		return id, err
	})
	return &id, err
}
