package shop

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/database"
)

// MaxPageSize is the most orders that one call to Orders returns.
const MaxPageSize = 100

// Order returns the order with this id, or nil.
func (s *Shop) Order(ctx context.Context, id string) (*Order, error) {
	id, err := cleanIdentifier(ctx, "the order's id", id)
	if err != nil {
		return nil, err
	}
	return selectOrder(ctx, s.db, "id", id)
}

// OrderByExternalID returns the order that the caller knows by this name, or nil.
func (s *Shop) OrderByExternalID(ctx context.Context, externalID string) (*Order, error) {
	externalID, err := cleanIdentifier(ctx, "externalId", externalID)
	if err != nil {
		return nil, err
	}
	return selectOrder(ctx, s.db, "external_id", externalID)
}

// existingOrder refuses a call that names no order of its workspace.
func (s *Shop) existingOrder(ctx context.Context, id string) (*Order, error) {
	order, err := s.Order(ctx, id)
	if err == nil && order == nil {
		return nil, refuse(ctx, NotFound, "this workspace has no order %q", strings.TrimSpace(id))
	}
	return order, err
}

// OrderPage is a run of orders, oldest first.
type OrderPage struct {
	Nodes    []*Order
	PageInfo PageInfo
}

// PageInfo says how to go on from a page.
type PageInfo struct {
	HasNextPage bool
	EndCursor   *string
}

// Orders returns the first orders that were created at since or later, and that follow the cursor. Both may be nil.
func (s *Shop) Orders(ctx context.Context, since *time.Time, first int, cursor *string) (*OrderPage, error) {
	if first < 1 || first > MaxPageSize {
		return nil, refuse(ctx, InvalidInput, "first must be from 1 to %d", MaxPageSize)
	}
	var after Order
	if cursor != nil {
		order, err := s.Order(ctx, *cursor)
		if err != nil {
			return nil, err
		}
		if order == nil {
			return nil, refuse(ctx, InvalidInput, "after must be the endCursor of an earlier page")
		}
		after = *order
	}
	if since != nil && since.After(after.CreatedAt) {
		after = Order{CreatedAt: *since}
	}
	orders, err := selectOrders(ctx, s.db, `(created_at, id) > ($2, $3) ORDER BY created_at, id LIMIT $4`,
		after.CreatedAt.UnixMicro(), after.ID, first+1)
	if err != nil {
		return nil, err
	}
	page := &OrderPage{Nodes: orders[:min(first, len(orders))], PageInfo: PageInfo{HasNextPage: len(orders) > first}}
	if n := len(page.Nodes); n > 0 {
		page.PageInfo.EndCursor = &page.Nodes[n-1].ID
	}
	return page, nil
}

// selectOrder returns the workspace's order with this value in a unique column, or nil.
func selectOrder(ctx context.Context, q database.Querier, column, value string) (*Order, error) {
	orders, err := selectOrders(ctx, q, column+" = $2", value)
	if len(orders) == 0 {
		return nil, err
	}
	return orders[0], nil
}

// selectOrders is the only way that orders are read, and confines them to the workspace, which is $1, and to
// the customer if there is one.
func selectOrders(ctx context.Context, q database.Querier, condition string, args ...any) ([]*Order, error) {
	args = append([]any{WorkspaceID(ctx)}, args...)
	if customer := Customer(ctx); customer != "" {
		args = append(args, customer)
		condition = "customer = $" + strconv.Itoa(len(args)) + " AND " + condition
	}
	orders, err := database.Select(ctx, q, func(o *Order) []any {
		return []any{&o.ID, &o.key, &o.ExternalID, &o.CurrencyCode, &o.GrandTotal, &o.canceled, (*micros)(&o.CreatedAt)}
	}, `SELECT id, downstream_key, external_id, currency_code, grand_total, canceled, created_at
		FROM orders WHERE workspace_id = $1 AND `+condition, args...)
	if err != nil || len(orders) == 0 {
		return nil, err
	}
	if err := loadDetails(ctx, q, orders); err != nil {
		return nil, err
	}
	return orders, nil
}

// loadDetails fills the lists of any number of orders with three queries.
func loadDetails(ctx context.Context, q database.Querier, orders []*Order) error {
	byID := make(map[string]*Order, len(orders))
	ids, placeholders := make([]any, len(orders)), make([]string, len(orders))
	for i, order := range orders {
		byID[order.ID], ids[i], placeholders[i] = order, order.ID, "$"+strconv.Itoa(i+1)
	}
	where := " WHERE order_id IN (" + strings.Join(placeholders, ", ") + ") ORDER BY created_at, id"

	shipments, err := database.Select(ctx, q, func(s *Shipment) []any {
		return []any{&s.ID, &s.OrderID, &s.ServiceLevel, &s.TrackingNumber, (*micros)(&s.CreatedAt)}
	}, `SELECT id, order_id, service_level, tracking_number, created_at FROM shipments`+where, ids...)
	if err != nil {
		return err
	}
	for _, s := range shipments {
		byID[s.OrderID].Shipments = append(byID[s.OrderID].Shipments, s)
	}

	refunds, err := database.Select(ctx, q, func(r *Refund) []any {
		return []any{&r.ID, &r.OrderID, &r.key, &r.Amount, &r.Note, (*micros)(&r.CreatedAt)}
	}, `SELECT id, order_id, downstream_key, amount, note, created_at FROM refunds`+where, ids...)
	if err != nil {
		return err
	}
	for _, r := range refunds {
		byID[r.OrderID].Refunds = append(byID[r.OrderID].Refunds, r)
	}

	// Payments are read last, so that no refund is seen without its payout or its charge.
	payments, err := database.Select(ctx, q, func(p *Payment) []any {
		return []any{&p.ID, &p.orderID, &p.subjectID, &p.key, &p.PaymentMethod, &p.Amount, &p.Status, (*micros)(&p.CreatedAt)}
	}, `SELECT id, order_id, subject_id, downstream_key, method, amount, status, created_at FROM payments`+where, ids...)
	if err != nil {
		return err
	}
	for _, p := range payments {
		if order := byID[p.orderID]; p.isCharge() {
			order.Charges = append(order.Charges, p)
		} else if refund := order.refund(p.subjectID); refund != nil {
			refund.payouts = append(refund.payouts, p)
		}
	}
	return nil
}

// micros scans a time that is stored as microseconds since 1970.
type micros time.Time

func (m *micros) Scan(column any) error {
	n, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	*m = micros(time.UnixMicro(n).UTC())
	return nil
}
