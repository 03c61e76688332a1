package recipes

import (
	"context"
	"database/sql"

	"gorm.io/gorm"

	"github.com/gqlonce/gqlonce/step"
)

// GORM places orders through GORM.
type GORM struct {
	DB      *gorm.DB
	Journal *step.Journal
}

// Order is GORM's model.
type Order struct {
	ID       int
	Customer string
}

// Inside begins and commits its own transaction.
func (r GORM) Inside(ctx context.Context, customer string) (id int, err error) {
	err = r.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) (err error) {
		id, err = step.Tx(ctx, r.Journal, tx.Statement.ConnPool.(step.Transaction), "order", func() (int, error) {
			order := Order{Customer: customer}
			err := tx.Create(&order).Error
			return order.ID, err
		})
		return err
	})
	return id, err
}

// Around joins the transaction of [InTransaction].
func (r GORM) Around(ctx context.Context, customer string) (int, error) {
	tx := ctx.Value(txKey{}).(*sql.Tx)
	session := r.DB.WithContext(ctx)
	session.Statement.ConnPool = tx // This session now runs in tx, and r.DB is unchanged.
	return step.Tx(ctx, r.Journal, tx, "order", func() (int, error) {
		order := Order{Customer: customer}
		err := session.Create(&order).Error
		return order.ID, err
	})
}
