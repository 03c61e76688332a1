package guard_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

var errDown = errors.New("the store is down")

// link is one instance's connection to a shared store.
type link struct {
	store.Store

	mu    sync.Mutex
	fault func(apply func()) error // stands between a call and the store
	calls int
}

func (l *link) set(fault func(apply func()) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = fault
}

func (l *link) cut()  { l.set(func(func()) error { return errDown }) }
func (l *link) mend() { l.set(nil) }

// once applies fault to the next call only.
func (l *link) once(fault func(apply func()) error) {
	l.set(func(apply func()) error {
		l.mend()
		return fault(apply)
	})
}

func (l *link) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls
}

func through[T any](l *link, call func() (T, error)) (result T, err error) {
	l.mu.Lock()
	fault := l.fault
	l.calls++
	l.mu.Unlock()
	if fault == nil {
		return call()
	}
	results := make(chan T, 2)
	if err = fault(func() { value, _ := call(); results <- value }); err == nil {
		result = <-results
	}
	return result, err
}

func (l *link) Create(ctx context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	return through(l, func() ([]byte, error) { return l.Store.Create(ctx, id, value, ttl) })
}

func (l *link) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	return through(l, func() ([]byte, error) { return l.Store.Swap(ctx, id, old, value, ttl) })
}

func (l *link) Get(ctx context.Context, id string) (store.Entry, error) {
	return through(l, func() (store.Entry, error) { return l.Store.Get(ctx, id) })
}

type scopeKey struct{}

func as(scope string) context.Context {
	return context.WithValue(context.Background(), scopeKey{}, scope)
}

// instance is one process of an application.
type instance struct {
	*guard.Guard
	*link
	t *testing.T
}

func start(t *testing.T, shared store.Store, changes ...func(*guard.Config)) instance {
	l := &link{Store: shared}
	config := guard.Config{
		Store:  l,
		Scope:  func(ctx context.Context) string { return ctx.Value(scopeKey{}).(string) },
		Logger: new(zerolog.Nop()),
	}
	for _, change := range changes {
		change(&config)
	}
	g, err := guard.New(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = g.Shutdown(ended)
	})
	return instance{g, l, t}
}

func hold(input string) guard.Request {
	return guard.Request{Key: "key", Fingerprint: sha256.Sum256([]byte(input)), Operation: "orderCreate"}
}

func rerun(input string) guard.Request {
	request := hold(input)
	request.Rerun = true
	return request
}

func waiting(request guard.Request, wait time.Duration) guard.Request {
	request.Wait = wait
	return request
}

func answer(text string) guard.Result { return guard.Result{Answer: []byte(text)} }

func failure(text string) guard.Result { return guard.Result{Answer: []byte(text), Failed: true} }

// claim begins an attempt that must get to run, and has it take a downstream key.
func (i instance) claim(request guard.Request) *guard.Attempt {
	i.t.Helper()
	a, refused := i.Begin(as("ada"), request)
	require.Nil(i.t, refused)
	_, replayed := a.Replay()
	require.False(i.t, replayed)
	guard.DownstreamKey(a.Context(), "charge")
	i.t.Cleanup(a.Close)
	return a
}

// try makes a whole call, and returns "ran", the replayed answer, or the refusal's code.
func (i instance) try(request guard.Request) string { return i.tryAs(as("ada"), request) }

func (i instance) tryAs(ctx context.Context, request guard.Request) string {
	a, refused := i.Begin(ctx, request)
	if refused != nil {
		return string(refused.Code)
	}
	defer a.Close()
	if result, ok := a.Replay(); ok {
		return string(result.Answer)
	}
	a.Settle(answer("answer of a retry"))
	return "ran"
}

// die leaves a claim behind as a killed process does, and lets its lease lapse.
func (i instance) die(request guard.Request) *guard.Attempt {
	i.t.Helper()
	a := i.claim(request)
	i.cut()
	time.Sleep(31 * time.Second)
	return a
}

func (i instance) state() guard.State {
	i.t.Helper()
	status, err := i.Lookup(as("ada"), "key")
	require.NoError(i.t, err)
	return status.State
}

const (
	inProgress        = string(guard.CodeInProgress)
	keyReuse          = string(guard.CodeKeyReuse)
	outcomeUnknown    = string(guard.CodeOutcomeUnknown)
	resultUnavailable = string(guard.CodeResultUnavailable)
	unavailable       = string(guard.CodeUnavailable)
)
