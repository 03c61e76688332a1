package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/client/outbox"
)

func Example() {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id":"order-7"}`)
	}))
	defer shop.Close()
	db, err := sql.Open("sqlite", ":memory:")
	must(err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.Exec(outbox.DDL(outbox.SQLite))
	must(err)

	box, err := outbox.New(outbox.Config{
		DB: db, Dialect: outbox.SQLite, Name: "shop", URL: shop.URL, Retention: 24 * time.Hour,
		AllowDataLoss: true, // A real outbox needs a file, and leaves this out.
		Reconcile: func(context.Context, outbox.Entry) (outbox.Response, error) {
			return outbox.Response{}, errors.New("someone must look this order up")
		},
	})
	must(err)

	tx, err := db.BeginTx(ctx, nil)
	must(err)
	// The application's own changes go in the same transaction.
	must(box.Enqueue(ctx, tx, "cart-1042", outbox.Request{Path: "/orders", Body: []byte(`{"total":20}`)}))
	must(tx.Commit())

	entry, err := box.Send(ctx, "cart-1042")
	must(err)
	fmt.Println(entry.State, string(entry.Response.Body))
	// Output: committed {"id":"order-7"}
}
