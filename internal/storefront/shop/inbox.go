package shop

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/gqlonce/gqlonce/inbound"
)

// Message is an event in the inbox, in the form that exports and webhooks show.
type Message struct {
	ID         string       `json:"id,omitempty"`
	Source     string       `json:"source"`
	EventID    string       `json:"eventId"`
	ReceivedAt time.Time    `json:"receivedAt"`
	SMS        *inbound.SMS `json:"sms,omitempty"`
	// Body is what the sender sent, if that is UTF-8. Otherwise BodyBase64 is.
	Body        string            `json:"body,omitempty"`
	BodyBase64  []byte            `json:"bodyBase64,omitempty"`
	ContentType string            `json:"contentType,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Unreadable  string            `json:"unreadable,omitempty"`
}

// NewMessage returns the message for an event. It has no id until it is in the inbox.
func NewMessage(e inbound.Event) Message {
	m := Message{
		Source: e.Source, EventID: e.ID, ReceivedAt: e.ReceivedAt, SMS: e.SMS,
		ContentType: e.ContentType, Headers: e.Headers, Unreadable: e.Unreadable,
	}
	if utf8.Valid(e.Body) {
		m.Body = string(e.Body)
	} else {
		m.BodyBase64 = e.Body
	}
	return m
}

// Receipt is what is left to do for a message. It is the same for every delivery of its event.
type Receipt struct {
	MessageID string
	// Reply is the text of the auto-reply, or nil.
	Reply *string
}

// Receive commits an event's inbox row, any debit, the choice of its auto-reply and its forward, all or none, and
// once for each source and id. After an *Error, repeating it is of no use.
func (s *Shop) Receive(ctx context.Context, event inbound.Event) (*Receipt, error) {
	workspace := WorkspaceID(ctx)
	if err := checkText(ctx, "the event's tenant, source and id", workspace+event.Source+event.ID, maxNote); err != nil {
		return nil, err
	}
	message := NewMessage(event)
	message.ID = newID("message")
	stored, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}

	receipt := &Receipt{MessageID: message.ID}
	err = s.db.InTx(ctx, func(tx *sql.Tx) (err error) {
		var folded string
		if event.SMS != nil && event.Unreadable == "" {
			if folded, err = matchKeyword(ctx, tx, event.SMS.Text); err != nil {
				return err
			}
		}
		err = tx.QueryRowContext(ctx, `INSERT INTO inbox (id, workspace_id, source, event_id, event, reply)
			SELECT $1, id, $3, $4, $5, (SELECT reply FROM keywords WHERE workspace_id = $2 AND folded = $6)
			FROM workspaces WHERE id = $2 ON CONFLICT (source, event_id) DO NOTHING RETURNING reply`,
			message.ID, workspace, event.Source, event.ID, string(stored), folded).Scan(&receipt.Reply)
		if errors.Is(err, sql.ErrNoRows) {
			return tx.QueryRowContext(ctx, `SELECT id, reply FROM inbox WHERE source = $1 AND event_id = $2 AND workspace_id = $3`,
				event.Source, event.ID, workspace).Scan(&receipt.MessageID, &receipt.Reply)
		}
		if err == nil && event.Unreadable == "" {
			err = insertForward(ctx, tx, message.ID)
		}
		if err != nil {
			return err
		}
		if billed, err := isBilled(ctx, tx, event); !billed {
			return err
		}
		return debit(ctx, tx, message.ID) // Last, since it locks the wallet.
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, refuse(ctx, NotFound, "the event's workspace is not in this database, or another has its source and id")
	}
	if err != nil {
		return nil, err
	}
	return receipt, nil
}

// InboxEntry is a message and what it led to.
type InboxEntry struct {
	Message
	Debit string `json:"debit"`
	// Reply is the text that its keyword called for. ReplyStatus is empty until that has been placed with the carrier.
	Reply       string    `json:"reply,omitempty"`
	ReplyStatus SMSStatus `json:"replyStatus,omitempty"`
	// Forward is PENDING, DELIVERED or FAILED, or empty if there was nothing to forward or nowhere to.
	Forward        string `json:"forward,omitempty"`
	ForwardFailure string `json:"forwardFailure,omitempty"`
}

// Inbox lists the workspace's messages, oldest first.
func (s *Shop) Inbox(ctx context.Context) iter.Seq2[*InboxEntry, error] {
	return stream(ctx, s.db, func(e *InboxEntry) []any {
		return []any{jsonColumn[Message]{&e.Message}, (*centsText)(&e.Debit), &e.Reply, &e.ReplyStatus, &e.Forward, &e.ForwardFailure}
	}, `SELECT event, COALESCE(debits.cents, 0), COALESCE(reply, ''), COALESCE(sms_messages.status, ''),
			COALESCE(forwards.status, ''), COALESCE(forwards.reason, '')
		FROM inbox LEFT JOIN debits ON debits.message_id = inbox.id
		LEFT JOIN sms_messages ON sms_messages.downstream_key = inbox.id
		LEFT JOIN forwards ON forwards.message_id = inbox.id
		WHERE inbox.workspace_id = $1 ORDER BY inbox.id`, WorkspaceID(ctx))
}

// SendReply sends a message's auto-reply, at most once. Its errors are those of SendSMSWithKey.
func (s *Shop) SendReply(ctx context.Context, receipt *Receipt, to string) error {
	_, err := s.SendSMSWithKey(ctx, receipt.MessageID, SMSInput{To: to, Text: *receipt.Reply})
	return err
}

// centsText scans cents as a decimal number of dollars.
type centsText string

func (c *centsText) Scan(column any) error {
	var n sql.Null[cents]
	err := n.Scan(column)
	*c = centsText(n.V.amount().String())
	return err
}
