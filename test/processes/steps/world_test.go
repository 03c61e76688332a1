package steps_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// world is the services outside the shop. It outlives the shop's processes, so its ledger shows every effect.
type world struct {
	url string

	mu     sync.Mutex          // guards the fields below
	ledger map[string][]string // from a service to the subject of each of its effects
	byKey  map[string]string   // the replies to calls that had a key
	faults map[string]fault    // from a service to what its next call meets
}

// fault stands in for a service during one call. act has the call's effect, and returns the reply.
type fault func(w http.ResponseWriter, act func() string)

func refuse(w http.ResponseWriter, _ func() string) { w.WriteHeader(http.StatusTooManyRequests) }

func loseReply(_ http.ResponseWriter, act func() string) {
	act()
	panic(http.ErrAbortHandler)
}

func loseRequest(http.ResponseWriter, func() string) { panic(http.ErrAbortHandler) }

// before and after have something happen while the shop waits for a service. With before the call has no effect.
func before(event func()) fault {
	return func(w http.ResponseWriter, act func() string) {
		event()
		loseRequest(w, act)
	}
}

func after(event func()) fault {
	return func(w http.ResponseWriter, act func() string) {
		reply := act()
		event()
		fmt.Fprint(w, reply)
	}
}

func newWorld(t *testing.T) *world {
	w := &world{ledger: map[string][]string{}, byKey: map[string]string{}, faults: map[string]fault{}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	service := r.FormValue("service")
	w.mu.Lock()
	meet, faulty := w.faults[service]
	delete(w.faults, service)
	w.mu.Unlock()
	if !faulty {
		meet = after(func() {})
	}
	meet(out, func() string { return w.act(service, r.FormValue("subject"), r.FormValue("key")) })
}

// act replies with the service's name and a count, so a repeated effect shows in an answer too.
func (w *world) act(service, subject, key string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if service == "find" {
		if i := slices.Index(w.ledger["parcel"], subject); i >= 0 {
			return fmt.Sprint("parcel-", i+1)
		}
		return ""
	}
	if key == "" || w.byKey[key] == "" {
		w.ledger[service] = append(w.ledger[service], subject)
		w.byKey[key] = fmt.Sprint(service, "-", len(w.ledger[service]))
	}
	return w.byKey[key]
}

// next sets what the next call of a service meets.
func (w *world) next(service string, f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults[service] = f
}

func (w *world) effects(service string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ledger[service])
}
