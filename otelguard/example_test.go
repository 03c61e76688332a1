package otelguard_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/otelguard"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func Example() {
	observer, err := otelguard.Observer(otel.GetMeterProvider())
	if err != nil {
		log.Fatal(err)
	}
	g, err := guard.New(guard.Config{
		Store:     memstore.New(),
		Scope:     func(context.Context) string { return "acme" },
		Observer:  observer,
		Reference: otelguard.Reference,
	})
	if err != nil {
		log.Fatal(err)
	}

	// A traced call fails, and its record names the trace.
	ctx := trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{0xab}}))
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/shipments", nil)
	request.Header.Set("Idempotency-Key", "parcel-1")
	middleware.HTTP(g)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	})).ServeHTTP(httptest.NewRecorder(), request)

	record, err := g.Admin().Show(guard.RecordID("acme", "parcel-1"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(record.State, record.Reference)
	// Output: failed ab000000000000000000000000000000
}
