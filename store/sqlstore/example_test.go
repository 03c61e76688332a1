package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

func ExampleNew() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "records")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	db, err := sql.Open("sqlite", filepath.Join(dir, "records.db")+"?_pragma=journal_mode(WAL)")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, sqlstore.DDL(sqlstore.SQLite)); err != nil { // or in a migration
		panic(err)
	}
	records, err := sqlstore.New(ctx, db, sqlstore.SQLite)
	if err != nil {
		panic(err)
	}
	defer records.Close()

	g, err := guard.New(guard.Config{Store: records, Scope: func(context.Context) string { return "account-1" }})
	if err != nil {
		panic(err)
	}
	status, err := g.Lookup(ctx, "cart-1")
	fmt.Println(status.State, err)
	// Output: unseen <nil>
}
