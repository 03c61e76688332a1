package inbound_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// publishFunc stands where a program has its queue.
type publishFunc func(inbound.Event)

func (f publishFunc) Publish(_ context.Context, event inbound.Event) error {
	f(event)
	return nil
}

// A carrier delivers one message twice.
func Example() {
	const secret = "example secret"
	g, err := guard.New(guard.Config{
		Store: memstore.New(),                             // In production, redisstore or sqlstore.
		Scope: func(context.Context) string { return "" }, // Webhooks are scoped by their source.
	})
	if err != nil {
		log.Fatal(err)
	}
	sender, err := inbound.HMAC(inbound.HMACConfig{
		Header: "X-Signature", IDPath: "id", FromPath: "from", ToPath: "to", TextPath: "text",
	}, secret)
	if err != nil {
		log.Fatal(err)
	}
	var dropped []inbound.Twin
	gateway, err := inbound.New(inbound.Config{
		Guard:     g,
		Publisher: publishFunc(func(e inbound.Event) { fmt.Println("published", e.ID, e.SMS.From, e.SMS.Text) }),
		Source: func(*http.Request) (inbound.Source, error) {
			return inbound.Source{Name: "carrier", Tenant: "acme", Sender: sender}, nil
		},
		OnTwins: func(twins []inbound.Twin, _ int) { dropped = append(dropped, twins...) },
	})
	if err != nil {
		log.Fatal(err)
	}

	const body = `{"id": "m-1", "from": "+1 (415) 555-0123", "to": "72345", "text": "YES"}`
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	for range 2 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/inbound/carrier", strings.NewReader(body))
		r.Header.Set("X-Signature", hex.EncodeToString(mac.Sum(nil)))
		gateway.ServeHTTP(w, r)
		fmt.Println(w.Code)
	}

	if err := gateway.Flush(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("dropped a duplicate of", dropped[0].EventID)
	// Output:
	// published m-1 +14155550123 YES
	// 200
	// 200
	// dropped a duplicate of m-1
}
