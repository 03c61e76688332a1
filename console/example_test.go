package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/gqlonce/gqlonce/console"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// staffKey is where the application's sign-in puts the name of a member of staff.
type staffKey struct{}

func Example() {
	g, err := guard.New(guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return "acme" }})
	if err != nil {
		log.Fatal(err)
	}
	pages, err := console.New(console.Config{
		Guard:  g,
		Prefix: "/admin/gqlonce",
		Operator: func(r *http.Request) string {
			name, _ := r.Context().Value(staffKey{}).(string)
			return name
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/gqlonce/", pages)

	for _, ctx := range []context.Context{context.Background(), context.WithValue(context.Background(), staffKey{}, "on-call")} {
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/admin/gqlonce/", nil))
		fmt.Println(response.Code)
	}
	// Output:
	// 403
	// 200
}
