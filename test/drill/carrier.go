package drill

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// carrier books a parcel for every request that arrives before its deadline, and can be asked what it has booked.
// It runs in the drill's own process, so it outlives the servers.
type carrier struct {
	ledger *ledger.Writer

	// mu guards the fields below. It also covers the look at the clock, so a search that begins after a deadline
	// sees every booking that met it.
	mu     sync.Mutex
	booked int
	latest map[request]string
}

// startCarrier returns the carrier's URL.
func startCarrier(t *testing.T, notes string) string {
	writer, err := ledger.Open(notes, everyServer)
	require.NoError(t, err)
	server := httptest.NewServer(&carrier{ledger: writer, latest: map[request]string{}})
	t.Cleanup(server.Close)
	return server.URL
}

func (c *carrier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call app.CarrierRequest
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	books, reference := r.URL.Path == "/book", request{call.Script.Scope, call.Script.Key}
	if books {
		call.Script.Linger(app.Booking)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(call.Deadline) {
		http.Error(w, "the deadline has passed", http.StatusRequestTimeout)
		return
	}
	if books {
		c.booked++
		c.latest[reference] = strconv.Itoa(c.booked)
		c.ledger.Note(ledger.Parcel, call.Script.Attempt, c.latest[reference])
	}
	_, _ = io.WriteString(w, c.latest[reference])
}
