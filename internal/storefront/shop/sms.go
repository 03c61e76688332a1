package shop

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/phone"
)

const (
	// SMSKeyWindow is how long the SMS carrier honours a key.
	SMSKeyWindow = 3 * time.Hour
	// resendWindow leaves room for the carrier's clock, and for a request on its way there.
	resendWindow = SMSKeyWindow - time.Minute

	// MaxSMSPageSize is the most messages that one call to SMSMessages returns.
	MaxSMSPageSize = 1000
)

// SMSCarrier sends text messages, one for each key within SMSKeyWindow. A call that fails may have sent its message.
type SMSCarrier interface {
	Send(ctx context.Context, key, to, text string) error
}

// SMSStatus says whether the carrier has confirmed a message.
type SMSStatus string

// A pending message may have been sent.
const (
	SMSPending SMSStatus = "PENDING"
	SMSSent    SMSStatus = "SENT"
)

// SMS is an outgoing text message. To is in E.164 form.
type SMS struct {
	ID        string
	To        string
	Text      string
	Status    SMSStatus
	CreatedAt time.Time
}

// SMSInput describes a message. To may be spelled as people type it, and Text is sent exactly as it is.
type SMSInput struct {
	To   string
	Text string
}

// SendSMS sends a message. It is safe to rerun under one idempotency key.
func (s *Shop) SendSMS(ctx context.Context, in SMSInput) (*SMS, error) {
	key, err := s.commitFirstKey(ctx, "sms", "sms_messages", func(tx *sql.Tx, key string) error { return placeSMS(ctx, tx, key, in) })
	if err != nil {
		return nil, err
	}
	return s.finishSMS(ctx, key)
}

// SendSMSWithKey sends at most one message for a key, which must be unique across workspaces, and returns that message
// to every call. Repeat the call after SMSUnconfirmed, but not after SMSOutcomeUnknown.
func (s *Shop) SendSMSWithKey(ctx context.Context, key string, in SMSInput) (*SMS, error) {
	if err := s.db.InTx(ctx, func(tx *sql.Tx) error { return placeSMS(ctx, tx, key, in) }); err != nil {
		return nil, err
	}
	return s.finishSMS(ctx, key)
}

// finishSMS sends the message that has this key, unless the carrier has confirmed it.
func (s *Shop) finishSMS(ctx context.Context, key string) (*SMS, error) {
	message, err := one(s.selectSMS(ctx, "downstream_key = $2", key))
	switch {
	case err != nil:
		return nil, err
	case message == nil:
		return nil, errors.New("the message's key belongs to another workspace")
	case message.Status == SMSSent:
		return message, nil
	}
	if time.Since(message.CreatedAt) >= resendWindow {
		return nil, &Error{Code: SMSOutcomeUnknown, Message: message.ID + " was never confirmed, and the carrier has " +
			"forgotten its key: ask the carrier whether it arrived before sending it with a new key"}
	}
	sending, cancel := context.WithDeadline(ctx, message.CreatedAt.Add(resendWindow))
	defer cancel()
	err = s.sms.Send(sending, key, message.To, message.Text)
	if err == nil {
		_, err = s.db.ExecContext(ctx, `UPDATE sms_messages SET status = $1 WHERE id = $2`, SMSSent, message.ID)
	}
	if err != nil {
		return nil, &Error{Code: SMSUnconfirmed, Cause: err, Message: message.ID + " is not confirmed, and may have " +
			"been sent: repeating the call is safe only with the same idempotency key"}
	}
	message.Status = SMSSent
	return message, nil
}

// placeSMS writes a pending message, unless one has this key.
func placeSMS(ctx context.Context, tx *sql.Tx, key string, in SMSInput) error {
	to, err := phone.Normalize(in.To)
	if err != nil {
		return refuse(ctx, InvalidInput, "to: %v", err)
	}
	if err := checkSMSText(ctx, "text", in.Text); err != nil {
		return err
	}
	switch active, err := walletActive(ctx, tx); {
	case err != nil:
		return err
	case !active:
		return refuse(ctx, Forbidden, "the workspace is not active: pay in at least USD %s with walletTopUp", activation.amount())
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO sms_messages (id, workspace_id, downstream_key, recipient, body, status, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		newID("sms"), WorkspaceID(ctx), key, to, in.Text, SMSPending, time.Now().UnixMicro())
	return err
}

func checkSMSText(ctx context.Context, field, text string) error {
	if strings.TrimSpace(text) == "" {
		return refuse(ctx, InvalidInput, "%s is missing or blank", field)
	}
	return cmp.Or(checkText(ctx, field, text, maxSMS), checkWhole(ctx, field, text))
}

// SMSMessages returns the first messages, oldest first, that follow the one with the id after, or all if that is empty.
// It reports whether there are more.
func (s *Shop) SMSMessages(ctx context.Context, limit int, after string) (messages []*SMS, more bool, err error) {
	if limit < 1 || limit > MaxSMSPageSize {
		return nil, false, refuse(ctx, InvalidInput, "limit must be a whole number from 1 to %d", MaxSMSPageSize)
	}
	if after, err = cleanText(ctx, "the cursor", after, maxIdentifier); err != nil {
		return nil, false, err
	}
	var since time.Time
	if after != "" {
		if messages, err = s.selectSMS(ctx, "id = $2", after); err != nil {
			return nil, false, err
		}
		if len(messages) == 0 {
			return nil, false, refuse(ctx, InvalidInput, "the cursor must be the id of one of this workspace's messages")
		}
		since = messages[0].CreatedAt
	}
	messages, err = s.selectSMS(ctx, `(created_at, id) > ($2, $3) ORDER BY created_at, id LIMIT $4`, since.UnixMicro(), after, limit+1)
	return messages[:min(limit, len(messages))], len(messages) > limit, err
}

// selectSMS is the only way that messages are read, and confines them to the workspace, which is $1.
func (s *Shop) selectSMS(ctx context.Context, condition string, args ...any) ([]*SMS, error) {
	return database.Select(ctx, s.db, func(m *SMS) []any {
		return []any{&m.ID, &m.To, &m.Text, &m.Status, (*micros)(&m.CreatedAt)}
	}, `SELECT id, recipient, body, status, created_at FROM sms_messages WHERE workspace_id = $1 AND `+condition,
		append([]any{WorkspaceID(ctx)}, args...)...)
}
