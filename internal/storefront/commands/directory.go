package commands

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/storage"
)

const lookUpTimeout = 5 * time.Second

// Directory lets an operator name a key in the storefront's own terms. It reads the shop's tables as they are, since
// the settings may be another application's, whose database must not be migrated.
type Directory storage.Settings

// Record returns the downstream key under which an order, a payment or a refund was made, or "".
func (d Directory) Record(ctx context.Context, id string) (string, error) {
	id = strings.ToLower(id)
	kind, _, _ := strings.Cut(id, "_")
	table := map[string]string{"order": "orders", "payment": "payments", "refund": "refunds"}[kind]
	if table == "" {
		return "", nil
	}
	key, err := d.lookUp(ctx, `SELECT downstream_key FROM `+table+` WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) || errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return key, err
}

// Scope returns the scope of "WORKSPACE" or "WORKSPACE/CUSTOMER", as shop.Scope writes it, or "". Any text may be
// another application's scope, so a database that is not the shop's is no error.
func (d Directory) Scope(ctx context.Context, name string) (string, error) {
	workspace, _, _ := strings.Cut(name, "/")
	id, err := d.lookUp(ctx, `SELECT id FROM workspaces JOIN wallets ON workspace_id = id WHERE name = $1`, strings.ToLower(workspace))
	if err != nil {
		return "", nil
	}
	return id + name[len(workspace):], nil
}

func (d Directory) lookUp(ctx context.Context, query, argument string) (found string, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	db, err := storage.Settings(d).OpenExistingSQL(ctx, storage.ShopFile)
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, query, argument).Scan(&found)
	return found, err
}
