package memory_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/app"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

// Two kinds of write wait out an outage: the withdrawal of a claim that got no reply, and the answer of work that was
// already running. Each has a test of its own, because a flood's peak varies by enough to hide the answers' share.

const (
	// outageAllowance is what the docs say that an outage may add to a process.
	outageAllowance = 128 * mib
	// claimTimeout is how long a claim on a stalled Redis takes to fail.
	claimTimeout = 2 * time.Second
)

func TestRequestsRefusedDuringAStallAreNotKeptInMemory(t *testing.T) {
	t.Parallel()
	const requests, atOnce = 10_000, 1000
	note := strings.Repeat("x", 100_000)
	job := func(i int) string { return fmt.Sprint("flood-", i) }
	flood := func(count int, send func(job string, r rig.Request) error) error {
		pace := time.Tick(claimTimeout / atOnce) // Bursts would make the peak a matter of chance.
		return each(count, atOnce, func(i int) error {
			<-pace
			return send(job(i), mutation(job(i), note))
		})
	}

	// A healthy process is at its peak within seconds, and a shorter flood can only make the cap tighter.
	binary := rig.BuildApp(t, rig.Today)
	healthy := newServer(t, binary)
	require.NoError(t, flood(4*atOnce, func(job string, r rig.Request) error {
		if reply := healthy.Retry(t.Context(), r); !strings.Contains(reply.Body, "paid") {
			return unexpected(job, reply)
		}
		return nil
	}))

	s := newServer(t, binary)
	other := s.stall(healthy.end(), func() error {
		return flood(requests, func(job string, r rig.Request) error {
			if reply := s.Send(t.Context(), r); reply.Code != guard.CodeUnavailable {
				return unexpected(job, reply)
			}
			return nil
		})
	})
	// A refused request never ran, so its key is free, even if its claim landed late.
	require.NoError(t, each(requests, 64, func(i int) error {
		reply := other.Retry(t.Context(), rig.Route("hold", job(i)))
		if runs := len(s.processor.Runs(job(i))); reply.Body != "paid" || runs != 1 {
			return fmt.Errorf("after %d runs, %w", runs, unexpected(job(i), reply))
		}
		return nil
	}))
}

func TestAnswersThatWaitOutAStallTakeBoundedMemory(t *testing.T) {
	t.Parallel()
	binary, medium, large := rig.BuildApp(t, rig.Today), newHeldWork(2000, 100_000), newHeldWork(10, 3_000_000)
	running := func() *server {
		s := newServer(t, binary, medium, large)
		medium.start(t, s.Instance)
		large.start(t, s.Instance)
		return s
	}
	// Only a few end at a time, so the process holds all 230 MB of answers only if its backlog does.
	finish := func() error { return errors.Join(large.finish(5), medium.finish(200)) }

	healthy := running()
	require.NoError(t, finish())
	usual := healthy.end()

	s := running()
	other, kept := s.stall(usual, finish), 0
	for _, w := range []*heldWork{medium, large} {
		for i := range w.count {
			// An answer for which there was no room is given up, but the fact that its work ran is not.
			if reply := other.Retry(t.Context(), rig.Route("hold", w.job(i))); reply.Code != guard.CodeResultUnavailable {
				require.NoError(t, w.check(w.job(i), reply))
				kept += w.size
			}
			require.Len(t, s.processor.Runs(w.job(i)), 1)
		}
	}
	t.Logf("%d MiB of answers outlasted the stall", kept/mib)
	require.Positive(t, kept)
}

func mutation(job, note string) rig.Request {
	return rig.Request{
		Path:   "/query",
		Header: http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {job}},
		Body: `{"query": "mutation($job: String!, $note: String) { hold(job: $job, note: $note) { text } }",
			"variables": {"job": "` + job + `", "note": "` + note + `"}}`,
	}
}

// server is an instance with a Redis and a processor of its own.
type server struct {
	*rig.Instance
	t         *testing.T
	binary    string
	redis     *testserver.RedisServer
	processor *rig.Processor
}

func newServer(t *testing.T, binary string, held ...*heldWork) *server {
	s := &server{t: t, binary: binary, redis: rig.Redis(t), processor: processorFor(t, held...)}
	// A mutation takes as long as a failed claim, so as many requests are in the process with a stall as without.
	s.Instance = rig.StartApp(t, binary, app.Config{Store: s.redis.URL(), Processor: s.processor.URL, Delay: claimTimeout})
	return s
}

// end lets the backlog drain, stops the instance and returns its peak.
func (s *server) end() usage {
	s.t.Helper()
	defer s.Kill()
	drain(s.t, s.Instance)
	return usageOf(s.t, s.Instance)
}

// stall stops Redis while load runs, and holds the instance to its allowance until it has recovered.
// It returns another instance, which knows only what reached Redis.
func (s *server) stall(usual usage, load func() error) *rig.Instance {
	t := s.t
	t.Helper()
	t.Log("with a healthy Redis:", usual)
	capMemory(t, s.Instance, usual.mapped+outageAllowance)
	s.redis.Signal(syscall.SIGSTOP)
	err := load()
	require.NoError(t, err, "the process's last words: %q", lastWords(s.Instance))

	s.redis.Signal(syscall.SIGCONT)
	reply := s.Retry(t.Context(), rig.Route("hold", "new"))
	require.Equal(t, "paid", reply.Body, "the process's last words: %q", lastWords(s.Instance))
	stalled := s.end()
	t.Log("with a stalled Redis:", stalled)
	require.LessOrEqual(t, stalled.resident, usual.resident+outageAllowance)
	return rig.StartApp(t, s.binary, app.Config{Store: s.redis.URL(), Processor: s.processor.URL})
}
