package drill

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// firstBaitKey is above the number of every key of the random load, and a multiple of routes.
const firstBaitKey = 1 << 30

// bait holds work on a server in every phase of every route, so that a fault cannot miss.
// The work goes on once release is closed. Its clients, and a twin of each, are added to calls.
func (c *clients) bait(on *server, release <-chan struct{}, calls *sync.WaitGroup) {
	var placed sync.WaitGroup
	for route := range c.config.Setup.routes() {
		for _, phase := range c.config.Setup.phases() {
			placed.Go(func() {
				await(c.t, "work to reach its phase", func() bool { return c.place(on, route, phase, release, calls) })
			})
		}
	}
	placed.Wait()
}

// place reports whether a new request's work reached the phase. Another fault may get in its way.
func (c *clients) place(on *server, route int, phase app.Phase, release <-chan struct{}, calls *sync.WaitGroup) bool {
	n := int(c.baited.Add(1))
	req := request{scopes[n%len(scopes)], c.config.Setup.key(firstBaitKey + n*routes + route)}
	arrived, returned := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	gate := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrive()
		<-release
	}))
	calls.Go(func() {
		defer gate.Close()
		for again := true; again; {
			again = c.send(on, req, app.Script{Ending: app.Answered, SlowIn: phase, Gate: gate.URL}).replaced
		}
		close(returned)
		c.insist(req, quickScript)
	})
	select {
	case <-arrived:
		calls.Go(func() { c.insist(req, quickScript) })
		return true
	case <-returned:
		time.Sleep(250 * time.Millisecond)
		return false
	}
}
