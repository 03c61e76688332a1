package rig

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Processor is what the application's work calls. It outlives the instances, so its ledger shows every run.
type Processor struct {
	URL string

	mu   sync.Mutex // guards keys
	keys map[string][]string
}

// NewProcessor starts a processor that notes each call, and then replies as told. ctx ends if the instance dies.
func NewProcessor(t *testing.T, reply func(ctx context.Context, job string) ([]byte, error)) *Processor {
	p := &Processor{keys: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		job := r.FormValue("job")
		p.mu.Lock()
		p.keys[job] = append(p.keys[job], r.FormValue("key"))
		p.mu.Unlock()
		if body, err := reply(r.Context(), job); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Runs returns the downstream key of each run of a job.
func (p *Processor) Runs(job string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.keys[job])
}
