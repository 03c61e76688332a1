// Command shop is an application in a module of its own. It sends one request twice to a guarded handler.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func main() {
	g, err := guard.New(guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return "buyer" }})
	if err != nil {
		log.Fatal(err)
	}
	orders := 0
	handler := middleware.HTTP(g)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		orders++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", orders)
	}))

	for range 2 {
		request := httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader("one lamp"))
		request.Header.Set("Idempotency-Key", "cart-1")
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		fmt.Printf("%d %s replay=%s\n", response.Code, response.Body, response.Header().Get("Idempotency-Replay"))
	}
	fmt.Println(orders, "placed")
}
