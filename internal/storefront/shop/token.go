package shop

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"iter"
	"strings"
	"time"
)

// IssueCustomerToken returns a token that a browser may hold. It acts for one customer of ctx's workspace, who sees
// only the orders that were placed under that name.
func (s *Shop) IssueCustomerToken(ctx context.Context, customer string) (token string, err error) {
	if customer, err = cleanIdentifier(ctx, "the customer's name", customer); err != nil {
		return "", err
	}
	err = s.db.InTx(ctx, func(tx *sql.Tx) error {
		token, err = insertToken(ctx, tx, caller{workspaceID: WorkspaceID(ctx), customer: customer}, false)
		return err
	})
	return token, err
}

func insertToken(ctx context.Context, tx *sql.Tx, c caller, playground bool) (string, error) {
	token := "gqlonce_" + rand.Text()
	if c.customer != "" {
		token = customerPrefix + rand.Text()
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO tokens (sha256, workspace_id, customer, playground, created_at) VALUES ($1, $2, $3, $4, $5)`,
		hashToken(token), c.workspaceID, c.customer, playground, time.Now().UnixMicro())
	return token, err
}

// Authenticate returns a context that acts for the token's workspace, or for its customer if it has one.
func (s *Shop) Authenticate(ctx context.Context, token string) (context.Context, error) {
	return s.authenticate(ctx, hashToken(token))
}

// CheckToken fails if the token that Authenticate accepted for ctx has been revoked since.
func (s *Shop) CheckToken(ctx context.Context) error {
	_, err := s.authenticate(ctx, callerOf(ctx).tokenHash)
	return err
}

func (s *Shop) authenticate(ctx context.Context, tokenHash string) (context.Context, error) {
	c := caller{tokenHash: tokenHash}
	err := s.db.QueryRowContext(ctx, `SELECT workspace_id, customer FROM tokens WHERE sha256 = $1`, tokenHash).
		Scan(&c.workspaceID, &c.customer)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, &Error{Code: Unauthenticated, Message: "the token is missing, unknown or revoked: get one with " +
			"`gqlonce workspace create NAME` and send it as `Authorization: Bearer TOKEN`"}
	}
	if err != nil {
		return nil, err
	}
	return context.WithValue(ctx, callerKey{}, c), nil
}

const customerPrefix = "gqlonce_customer_"

// hashToken needs no salt or stretching, because a token is 130 random bits.
func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	// A release that knows no customers would give their tokens the whole workspace, so it must not find them.
	if strings.HasPrefix(token, customerPrefix) {
		return "customer:" + hex.EncodeToString(sum[:])
	}
	return hex.EncodeToString(sum[:])
}

// tokenID is SQL for a token's id, which is the end of its hash and so gives nothing away.
const tokenID = `substr(sha256, length(sha256) - 15)`

// Token describes a token without showing it.
type Token struct {
	ID         string    `json:"id"`
	Customer   string    `json:"customer,omitempty"`
	Playground bool      `json:"playground,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
}

// Tokens lists the tokens of the workspace and its customers, oldest first.
func (s *Shop) Tokens(ctx context.Context) iter.Seq2[*Token, error] {
	return stream(ctx, s.db, func(t *Token) []any { return []any{&t.ID, &t.Customer, &t.Playground, (*micros)(&t.CreatedAt)} },
		`SELECT `+tokenID+`, customer, playground, created_at FROM tokens WHERE workspace_id = $1 ORDER BY created_at`, WorkspaceID(ctx))
}

// RevokeToken ends a token of any workspace, for the operator, who gives the token or its id.
func (s *Shop) RevokeToken(ctx context.Context, tokenOrID string) error {
	tokenOrID, err := cleanIdentifier(ctx, "the token", tokenOrID)
	if err != nil {
		return err
	}
	n, err := changed(s.db.ExecContext(ctx, `DELETE FROM tokens WHERE sha256 = $1 OR `+tokenID+` = $2`, hashToken(tokenOrID), tokenOrID))
	if err == nil && n == 0 {
		return refuse(ctx, NotFound, "%s has no such token: `gqlonce token list` shows the ids", s.db.Location)
	}
	return err
}
