package shop

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

type callerKey struct{}

// caller is a workspace, or one of its customers. tokenHash is set if it showed a token.
type caller struct{ workspaceID, customer, tokenHash string }

func callerOf(ctx context.Context) caller {
	c, _ := ctx.Value(callerKey{}).(caller)
	return c
}

// WorkspaceID returns the workspace that Authenticate or ActFor put in ctx, or "".
func WorkspaceID(ctx context.Context) string { return callerOf(ctx).workspaceID }

// Customer returns the customer whose token Authenticate was given, or "" if ctx acts for the whole workspace.
func Customer(ctx context.Context) string { return callerOf(ctx).customer }

// Scope is the guard's scope. Stored keys are found by this text, so a change to it would make every retry run again.
func Scope(ctx context.Context) string {
	c := callerOf(ctx)
	if c.customer == "" {
		return c.workspaceID
	}
	return c.workspaceID + "/" + c.customer
}

// ActFor returns a context that acts for a workspace without its token. The id must not come from a client.
func ActFor(ctx context.Context, workspaceID string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{workspaceID: workspaceID})
}

// ActForName is ActFor, for the operator, who knows a workspace by its name.
func (s *Shop) ActForName(ctx context.Context, workspace string) (context.Context, error) {
	name, err := cleanIdentifier(ctx, "the workspace's name", workspace)
	if err != nil {
		return nil, err
	}
	var id string
	err = s.db.QueryRowContext(ctx, `SELECT id FROM workspaces WHERE name = $1`, strings.ToLower(name)).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, refuse(ctx, NotFound, "%s has no workspace %q: make it with `gqlonce workspace create`", s.db.Location, name)
	}
	if err != nil {
		return nil, err
	}
	return ActFor(ctx, id), nil
}

// IssueToken returns a new token for the named workspace, and reports whether it had to create it, as a sandbox one.
// Names ignore letter case. Earlier tokens stay valid. Only a hash is stored, so a token cannot be shown again.
func (s *Shop) IssueToken(ctx context.Context, workspace string) (token string, created bool, err error) {
	return s.issueToken(ctx, workspace, activation, false)
}

// IssueUnfundedToken is IssueToken, except that a workspace that it creates is not active until it is topped up.
func (s *Shop) IssueUnfundedToken(ctx context.Context, workspace string) (token string, created bool, err error) {
	return s.issueToken(ctx, workspace, 0, false)
}

// IssuePlaygroundToken is IssueToken for a token that will be printed. It revokes the last one that it returned.
func (s *Shop) IssuePlaygroundToken(ctx context.Context, workspace string) (string, error) {
	token, _, err := s.issueToken(ctx, workspace, activation, true)
	return token, err
}

func (s *Shop) issueToken(ctx context.Context, workspace string, credit cents, playground bool) (token string, created bool, err error) {
	name, err := cleanIdentifier(ctx, "the workspace's name", workspace)
	if err != nil {
		return "", false, err
	}
	err = s.db.InTx(ctx, func(tx *sql.Tx) error {
		fresh := newID("workspace")
		var id string
		err := tx.QueryRowContext(ctx, `INSERT INTO workspaces (id, name) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING id`, fresh, strings.ToLower(name)).Scan(&id)
		if err != nil {
			return err
		}
		if created = id == fresh; created {
			_, err = tx.ExecContext(ctx, `INSERT INTO wallets (workspace_id, active, cents) VALUES ($1, $2, $3)`, id, credit >= activation, credit)
			if err != nil {
				return err
			}
		}
		if playground {
			if _, err = tx.ExecContext(ctx, `DELETE FROM tokens WHERE playground`); err != nil {
				return err
			}
		}
		token, err = insertToken(ctx, tx, caller{workspaceID: id}, playground)
		return err
	})
	if err != nil {
		return "", false, err
	}
	return token, created, nil
}
