package shop

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storefront/egress"
	"github.com/gqlonce/gqlonce/step"
)

const maxURL = 2000

// Webhook is where a workspace's messages are forwarded. Secret signs them, by the Standard Webhooks specification.
type Webhook struct {
	ID        string
	URL       string
	Secret    string
	CreatedAt time.Time

	key string
}

// CreateWebhook gives the workspace its one webhook. It is safe to rerun under one idempotency key.
func (s *Shop) CreateWebhook(ctx context.Context, url string, policy egress.Policy) (*Webhook, error) {
	url, err := cleanURL(ctx, url, policy)
	if err != nil {
		return nil, err
	}
	return s.changeWebhook(ctx, func(tx *sql.Tx) (*Webhook, error) {
		// A call that began before the shop had a journal left no step, so the row's key also tells a rerun from a conflict.
		key, secret := guard.DownstreamKey(ctx, "webhook"), make([]byte, 32)
		rand.Read(secret)
		// The update changes nothing, and makes the statement return a webhook that is there already.
		webhook, err := queryWebhook(ctx, tx, `INSERT INTO webhooks (workspace_id, id, downstream_key, url, secret, created_at)
			VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (workspace_id) DO UPDATE SET url = webhooks.url RETURNING `+webhookColumns,
			newID("webhook"), key, url, "whsec_"+base64.StdEncoding.EncodeToString(secret), time.Now().UnixMicro())
		if err == nil && webhook.key != key {
			return nil, refuse(ctx, Conflict, "the workspace has a webhook, %s: use webhookUpdate or webhookDelete", webhook.ID)
		}
		return webhook, err
	})
}

// UpdateWebhook moves the webhook, for pending forwards too, and keeps its secret.
// It is safe to rerun under one idempotency key.
func (s *Shop) UpdateWebhook(ctx context.Context, id, url string, policy egress.Policy) (*Webhook, error) {
	id, err := cleanIdentifier(ctx, "the webhook's id", id)
	if err != nil {
		return nil, err
	}
	if url, err = cleanURL(ctx, url, policy); err != nil {
		return nil, err
	}
	return s.changeWebhook(ctx, func(tx *sql.Tx) (*Webhook, error) {
		webhook, err := queryWebhook(ctx, tx, `UPDATE webhooks SET url = $3 WHERE workspace_id = $1 AND id = $2 RETURNING `+webhookColumns, id, url)
		if err == nil && webhook == nil {
			return nil, refuse(ctx, NotFound, "this workspace has no webhook %q", id)
		}
		return webhook, err
	})
}

// changeWebhook commits a change as a step. A webhook can be moved or deleted later, so a rerun must not write again:
// it gets the webhook as the first run left it.
func (s *Shop) changeWebhook(ctx context.Context, change func(*sql.Tx) (*Webhook, error)) (webhook *Webhook, err error) {
	err = s.db.InTx(ctx, func(tx *sql.Tx) (err error) {
		webhook, err = step.Tx(ctx, s.journal, tx, "webhook", func() (*Webhook, error) { return change(tx) })
		return err
	})
	if err != nil {
		return nil, err
	}
	return webhook, nil
}

// DeleteWebhook removes the webhook if it has this id. Its pending forwards wait for the next one.
func (s *Shop) DeleteWebhook(ctx context.Context, id string) error {
	id, err := cleanIdentifier(ctx, "the webhook's id", id)
	if err == nil {
		_, err = s.db.ExecContext(ctx, `DELETE FROM webhooks WHERE workspace_id = $1 AND id = $2`, WorkspaceID(ctx), id)
	}
	return err
}

// Webhook returns the workspace's webhook, or nil.
func (s *Shop) Webhook(ctx context.Context) (*Webhook, error) {
	return queryWebhook(ctx, s.db, `SELECT `+webhookColumns+` FROM webhooks WHERE workspace_id = $1`)
}

const webhookColumns = `id, downstream_key, url, secret, created_at`

// queryWebhook runs a statement that gives webhookColumns, in which $1 is the workspace.
func queryWebhook(ctx context.Context, q database.Querier, query string, args ...any) (*Webhook, error) {
	return one(database.Select(ctx, q, func(w *Webhook) []any {
		return []any{&w.ID, &w.key, &w.URL, &w.Secret, (*micros)(&w.CreatedAt)}
	}, query, append([]any{WorkspaceID(ctx)}, args...)...))
}

func cleanURL(ctx context.Context, url string, policy egress.Policy) (string, error) {
	url = strings.TrimSpace(url)
	if err := cmp.Or(checkText(ctx, "url", url, maxURL), checkWhole(ctx, "url", url)); err != nil {
		return "", err
	}
	if err := policy.CheckURL(url); err != nil {
		return "", refuse(ctx, InvalidInput, "url: %v", err)
	}
	return url, nil
}
