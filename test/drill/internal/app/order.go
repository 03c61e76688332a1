package app

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/gqlonce/gqlonce/step"
)

// OrdersDDL creates the application's table. A request has no unique column, so only a step can keep it to one row.
const OrdersDDL = `CREATE TABLE orders (id BIGSERIAL PRIMARY KEY, attempt BIGINT NOT NULL)`

// BookingStep names the step that books a parcel.
const BookingStep = "book-parcel"

// bookingTime is the step's deadline. It outlasts the lease, so a rerun can begin while a booking is still on its way.
const bookingTime = Lease * 3 / 2

// shop is what an order needs besides the processor.
type shop struct {
	db      *sql.DB
	carrier carrier
	// journal is nil in the control, which has the same effects and no steps.
	journal *step.Journal
}

// openShop has no Close, because a shop lasts as long as its process.
func openShop(ctx context.Context, config Config) (*shop, error) {
	const connections = 24
	db, err := sql.Open("pgx", config.Database)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &shop{db: db, carrier: carrier{config.Carrier, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}}}
	if config.Steps {
		s.journal, err = step.New(ctx, db, step.PostgreSQL)
	}
	return s, err
}

// Receipt names the effects of an order.
func Receipt(row int64, downstreamKey, parcel string) string {
	return fmt.Sprintf("row %d, charge %s, parcel %s", row, downstreamKey, parcel)
}

// order has an effect of each kind: in the database, at a service that takes keys, and at one that does not.
func (w *worker) order(ctx context.Context, s *Script) (receipt string, err error) {
	row, err := w.save(ctx, s)
	if err != nil {
		return "", err
	}
	key := w.charge(ctx, s)
	parcel, err := w.ship(ctx, s)
	return Receipt(row, key, parcel), err
}

func (w *worker) save(ctx context.Context, s *Script) (row int64, err error) {
	tx, err := w.shop.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	insert := func() (id int64, err error) {
		err = tx.QueryRowContext(ctx, `INSERT INTO orders (attempt) VALUES ($1) RETURNING id`, s.Attempt).Scan(&id)
		return id, err
	}
	if w.shop.journal == nil {
		row, err = insert()
	} else {
		row, err = step.Tx(ctx, w.shop.journal, tx, "order", insert)
	}
	if err != nil {
		return 0, err
	}
	w.pass(s, InTransaction)
	return row, tx.Commit()
}

func (w *worker) ship(ctx context.Context, s *Script) (parcel string, err error) {
	ctx, cancel := context.WithTimeout(ctx, bookingTime)
	defer cancel()
	book := func(ctx context.Context) (string, error) {
		w.reach(s, Booking) // The carrier does the lingering, so that the request can outlive this process.
		parcel, err := w.shop.carrier.book(ctx)
		if err == nil {
			w.pass(s, Booked)
		}
		return parcel, err
	}
	if w.shop.journal == nil {
		return book(ctx)
	}
	return step.Once(ctx, w.shop.journal, BookingStep, book, step.Check(w.shop.carrier.find))
}
