package shop

import (
	"context"
	"database/sql"
	"time"

	"github.com/rs/zerolog"
	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/database"
)

// cents is a sum of US dollars.
type cents int64

const (
	walletCurrency = "USD"

	messagePrice cents = 1
	// activation is the least first top-up, and what a sandbox workspace starts with.
	activation cents = 20_00
	// flagSpend is nine tenths of USD 1,000.
	flagSpend cents = 900_00
)

func (c cents) amount() Amount { return Amount{decimal.New(int64(c), -2)} }

// Wallet is a workspace's prepaid money. Its balance may fall below zero, so that no message is turned away.
type Wallet struct {
	Active     bool
	DebitCount int

	balance, monthSpend cents
	shop                *Shop
}

// CurrencyCode is the same for every wallet.
func (w *Wallet) CurrencyCode() string { return walletCurrency }

// Balance is what was credited, less every debit.
func (w *Wallet) Balance() Amount { return w.balance.amount() }

// MonthSpend is the sum of the debits of this calendar month, in UTC.
func (w *Wallet) MonthSpend() Amount { return w.monthSpend.amount() }

// Flagged reports whether the month's spend is near USD 1,000, or past it.
func (w *Wallet) Flagged() bool { return w.monthSpend >= flagSpend }

// Wallet returns the workspace's wallet.
func (s *Shop) Wallet(ctx context.Context) (*Wallet, error) {
	w := Wallet{shop: s}
	err := s.db.QueryRowContext(ctx, `SELECT active, cents,
		COALESCE((SELECT cents FROM wallet_months WHERE workspace_id = $1 AND month = $2), 0),
		(SELECT CAST(COALESCE(sum(debits), 0) AS BIGINT) FROM wallet_months WHERE workspace_id = $1)
		FROM wallets WHERE workspace_id = $1`, WorkspaceID(ctx), month(time.Now())).
		Scan(&w.Active, &w.balance, &w.monthSpend, &w.DebitCount)
	if err != nil {
		return nil, err
	}
	return &w, nil
}

func walletActive(ctx context.Context, tx *sql.Tx) (active bool, err error) {
	err = tx.QueryRowContext(ctx, `SELECT active FROM wallets WHERE workspace_id = $1`, WorkspaceID(ctx)).Scan(&active)
	return active, err
}

func month(t time.Time) string { return t.UTC().Format("2006-01") }

// isBilled reports whether an event is a message, and not news of something else, such as a delivery or a payment.
// A generic source that was not told where a text is gives no way to tell, so all its readable events are messages.
func isBilled(ctx context.Context, tx *sql.Tx, event inbound.Event) (bool, error) {
	if event.SMS != nil || event.Unreadable != "" {
		return event.Unreadable == "", nil
	}
	source, err := one(database.Select(ctx, tx, func(s *SourceSettings) []any { return []any{jsonColumn[SourceSettings]{s}} },
		`SELECT settings FROM sources WHERE name = $1`, event.Source))
	if source == nil {
		return false, err
	}
	switch source.Provider { // These two also carry messages that are not SMS.
	case "whatsapp":
		return gjson.GetBytes(event.Body, "entry.0.changes.0.value.messages.0").Exists(), nil
	case "vonage-messages":
		return gjson.GetBytes(event.Body, "status").Type == gjson.Null, nil
	}
	return source.Provider == "standard" || source.Provider == "hmac" && source.HMAC.TextPath == "", nil
}

// debit pays for a message. Its cost does not grow with the number of debits.
func debit(ctx context.Context, tx *sql.Tx, messageID string) error {
	workspace, now := WorkspaceID(ctx), time.Now()
	_, err := tx.ExecContext(ctx, `INSERT INTO debits (id, workspace_id, message_id, cents, created_at) VALUES ($1, $2, $3, $4, $5)`,
		newID("debit"), workspace, messageID, messagePrice, now.UnixMicro())
	if err != nil {
		return err
	}
	if _, err = tx.ExecContext(ctx, `UPDATE wallets SET cents = cents - $2 WHERE workspace_id = $1`, workspace, messagePrice); err != nil {
		return err
	}
	var spent cents
	err = tx.QueryRowContext(ctx, `INSERT INTO wallet_months (workspace_id, month, cents, debits) VALUES ($1, $2, $3, 1)
		ON CONFLICT (workspace_id, month) DO UPDATE SET cents = wallet_months.cents + $3, debits = wallet_months.debits + 1
		RETURNING cents`, workspace, month(now), messagePrice).Scan(&spent)
	if spent >= flagSpend && spent-messagePrice < flagSpend {
		zerolog.Ctx(ctx).Warn().Str("workspace", workspace).Stringer("spend", spent.amount()).Msg("the month's spend nears USD 1,000")
	}
	return err
}

// Debit is the payment for one message in the inbox.
type Debit struct {
	ID        string
	MessageID string
	Source    string
	EventID   string
	CreatedAt time.Time

	cents cents
}

// Amount is what was taken from the wallet.
func (d *Debit) Amount() Amount { return d.cents.amount() }

// DebitPage is a run of debits, oldest first.
type DebitPage struct {
	Nodes    []*Debit
	PageInfo PageInfo
}

// Debits returns the first debits that follow the cursor after, which may be nil.
func (w *Wallet) Debits(ctx context.Context, first int, after *string) (*DebitPage, error) {
	if first < 1 || first > MaxPageSize {
		return nil, refuse(ctx, InvalidInput, "first must be from 1 to %d", MaxPageSize)
	}
	var lastID string
	if after != nil {
		id, err := cleanIdentifier(ctx, "after", *after)
		if err != nil {
			return nil, err
		}
		last, err := one(w.shop.selectDebits(ctx, `debits.id = $2`, id))
		if err != nil {
			return nil, err
		}
		if last == nil {
			return nil, refuse(ctx, InvalidInput, "after must be the endCursor of an earlier page")
		}
		lastID = last.ID
	}
	debits, err := w.shop.selectDebits(ctx, `debits.id > $2 ORDER BY debits.id LIMIT $3`, lastID, first+1)
	if err != nil {
		return nil, err
	}
	page := &DebitPage{Nodes: debits[:min(first, len(debits))], PageInfo: PageInfo{HasNextPage: len(debits) > first}}
	if n := len(page.Nodes); n > 0 {
		page.PageInfo.EndCursor = &page.Nodes[n-1].ID
	}
	return page, nil
}

func (s *Shop) selectDebits(ctx context.Context, condition string, args ...any) ([]*Debit, error) {
	return database.Select(ctx, s.db, func(d *Debit) []any {
		return []any{&d.ID, &d.MessageID, &d.Source, &d.EventID, &d.cents, (*micros)(&d.CreatedAt)}
	}, `SELECT debits.id, message_id, source, event_id, cents, created_at FROM debits JOIN inbox ON inbox.id = message_id
		WHERE debits.workspace_id = $1 AND `+condition, append([]any{WorkspaceID(ctx)}, args...)...)
}
