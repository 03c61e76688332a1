package inbound_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// BenchmarkDecision times a delivery from its arrival until it is handed to the publisher or dropped, on Redis, with
// no broker. Deliveries start at 2,000 a second whether or not earlier ones have ended.
//
// In a process that holds nothing else the collector runs many times a second, and sets the 99th percentile.
// So it is also timed beside an application's live heap.
func BenchmarkDecision(b *testing.B) {
	for _, mib := range []int{0, 128} {
		heap := make([]byte, mib<<20)
		b.Run(fmt.Sprint("heap=", mib, "MiB"), benchmarkDecision)
		runtime.KeepAlive(heap)
	}
}

func benchmarkDecision(b *testing.B) {
	const interval = time.Second / 2000
	for _, kind := range []string{"new", "twin", "twin-of-another-instance"} {
		b.Run(kind, func(b *testing.B) {
			server := testserver.Redis(b)
			handedOver := make([]time.Time, b.N)
			instance := func() *inbound.Gateway {
				return made(inbound.New(inbound.Config{
					Guard: made(guard.New(guard.Config{Store: onRedis(b, server), Scope: func(context.Context) string { return "" }})),
					Publisher: publishFunc(func(event inbound.Event) {
						handedOver[made(strconv.Atoi(event.ID))] = time.Now()
					}),
					Source: func(*http.Request) (inbound.Source, error) {
						return inbound.Source{Name: "carrier", Tenant: "acme", Sender: carrier}, nil
					},
					OnTwins: func([]inbound.Twin, int) {},
				}))
			}
			deliver := func(gateway *inbound.Gateway, i int) time.Duration {
				w, request := httptest.NewRecorder(), fromCarrier(fmt.Sprintf(`{"id":%d,"from":"+14155550123","to":"72345","text":"YES"}`, i))
				began := time.Now()
				gateway.ServeHTTP(w, request)
				took := time.Since(began)
				assert.Equal(b, http.StatusOK, w.Code)
				if handedOver[i].After(began) {
					return handedOver[i].Sub(began)
				}
				return took
			}

			gateway := instance()
			for i := 0; kind != "new" && i < b.N; i++ {
				deliver(gateway, i)
			}
			if kind == "twin-of-another-instance" {
				gateway = instance()
			}
			took := make([]time.Duration, b.N)
			var all sync.WaitGroup
			b.ResetTimer()
			start := time.Now()
			for i := range b.N {
				time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
				all.Go(func() { took[i] = deliver(gateway, i) })
			}
			all.Wait()

			slices.Sort(took)
			b.ReportMetric(0, "ns/op") // It would only show the pace.
			b.ReportMetric(float64(b.N)/time.Since(start).Seconds(), "deliveries/s")
			b.ReportMetric(float64(took[b.N/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[b.N*99/100].Microseconds()), "p99-µs")
		})
	}
}
