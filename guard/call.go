package guard

import (
	"context"
	"crypto/rand"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/stepcall"
)

// This file is what guarded work sees.

// work is what the contexts of one attempt share: where its downstream keys come from, and what it has said of its effects.
type work struct {
	identity identity
	// provisional says that no attempt stands behind it: the call has no key, or has not claimed it yet.
	provisional bool
	// These are set if the attempt runs.
	writer  *writer
	timeout time.Time
	wait    time.Duration
	reads   func(context.Context) bool

	// marked counts the downstream keys that were taken, and the steps that have had an effect or may have.
	marked, innerCalls  atomic.Int32
	noEffect, hadEffect atomic.Bool
	stopped             atomic.Pointer[Error] // by a step

	mu    sync.Mutex // guards the fields below, once the work runs
	first [32]byte   // the first attempt's fingerprint
	taken keySet     // only if the answer may be reshaped
	steps map[digest]stepUse
	start []byte // random for each start of the work that has steps
}

func (w *work) changedNothing() bool { return w.noEffect.Load() && !w.hadEffect.Load() }

func (w *work) startOver() {
	if !w.noEffect.Swap(false) {
		w.hadEffect.Store(true)
	}
	w.innerCalls.Store(0)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps = nil
}

// call is what [DownstreamKey] and [NoEffect] find in a context.
type call struct {
	context.Context
	part  func(context.Context) string // names a context's part of the work, such as a nested resolver's path
	order int32                        // from 1, if the call lies within another's attempt

	// guard and request are set if the call is keyed and its attempt is still to begin.
	guard   *Guard
	request *adapter.Request

	mu   sync.Mutex // guards work
	work *work      // until there is an attempt, it is made when a key is first asked for
}

func (c *call) Value(key any) any {
	if key == (stepcall.Key{}) {
		return c
	}
	return c.Context.Value(key)
}

func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(stepcall.Key{}).(*call)
	return c
}

// detached is a keyed call, which has its request's values and not its cancellation.
// context.WithoutCancel would do, but it allocates for each value that is looked up through it.
type detached struct{ call }

func (*detached) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*detached) Done() <-chan struct{}       { return nil }
func (*detached) Err() error                  { return nil }

// Unkeyed returns a context that is a call of its own, with no key. It is for jobs and unit tests that run code which
// asks for a [DownstreamKey]. Nothing guards such a call: each one gets new keys, so running it again repeats its effects.
func Unkeyed(ctx context.Context) context.Context { return &call{Context: ctx} }

// attempt returns the work of the call's attempt, or nil if it has none.
func (c *call) attempt() *work {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.work == nil || c.work.provisional {
		return nil
	}
	return c.work
}

// adopt joins a call that was expected with the attempt that has now begun.
func (c *call) adopt(w *work) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.request != nil && (c.work == nil || c.work.provisional) {
		if c.work != nil { // A directive took a downstream key before the claim, so a failure must not free the key.
			w.marked.Add(1)
		}
		c.work = w
	}
}

func (c *call) keys(ctx context.Context) *work {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.work != nil:
	case c.request != nil:
		who, first, refused := c.guard.foresee(ctx, c.request)
		if refused != nil {
			panic(refused)
		}
		c.work = &work{identity: who, first: first, provisional: true}
	default:
		c.work = &work{identity: identify(realmCaller, "", rand.Text()), provisional: true}
	}
	return c.work
}

func (c *call) partOf(ctx context.Context) (part string) {
	if c.part != nil {
		part = c.part(ctx)
	}
	if c.order > 1 {
		part += "#" + strconv.Itoa(int(c.order))
	}
	return part
}

// DownstreamKey returns the key for one step of the guarded work, to hand to a payment processor or
// put in a unique column. It has 57 characters, and starts with the record's id.
//
// It is the same for every attempt of one request, for ever, and differs by scope, key, fingerprint and step.
// Each nested GraphQL resolver has its own. In a call without a key it is random for that call, so the work needs no second path.
//
// It panics if ctx belongs to no call, because a key made up there would repeat the effect on a retry.
func DownstreamKey(ctx context.Context, step string) string {
	c := callOf(ctx)
	if c == nil {
		panic("guard.DownstreamKey: this context belongs to no call, so a retry would get another key and repeat the effect. " +
			"Pass the context of the mutation's resolver or of the guarded handler, and not a dataloader's or context.Background(). " +
			"In a job or a unit test, make a call with guard.Unkeyed(ctx).")
	}
	w := c.keys(ctx)
	if refused := w.admit(ctx); refused != nil {
		panic(refused)
	}
	key, refused := w.take(c.partOf(ctx), step)
	if refused != nil {
		panic(refused)
	}
	return key
}

// take hands out a downstream key. A reshape gets only those that the first answer took, since any other is a new effect.
func (w *work) take(part, step string) (string, *Error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := w.identity.downstreamKey(&w.first, part, step)
	end := keyEnd([]byte(key[len(key)-len(keyEnd{}):]))
	switch {
	case w.writer == nil || !w.writer.shaped || w.writer.rerunFor == 0:
	case w.writer.unclaimed && !w.writer.earlier.taken[end]:
		return "", w.refuseShape()
	case w.taken == nil:
		w.taken = keySet{end: true}
	default:
		w.taken[end] = true
	}
	w.marked.Add(1)
	return key, nil
}

func (w *work) takenKeys() keySet {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.taken)
}

// NoEffect says that this attempt changed nothing, whatever it goes on to return: a retry may run,
// with the same input or a corrected one. After a rerun it only restores what the earlier attempt left.
// It does nothing after a step.Once that may have had an effect, in a call without a key, or in a nested GraphQL
// resolver, which cannot speak for the others.
//
// With the context that step.Once gives its work, it speaks for that step alone, in any resolver.
func NoEffect(ctx context.Context) {
	if step, ok := ctx.Value(stepcall.NoEffectKey{}).(*atomic.Bool); ok {
		step.Store(true)
		return
	}
	if c := callOf(ctx); c != nil && c.order == 0 && c.partOf(ctx) == "" {
		if w := c.attempt(); w != nil {
			w.noEffect.Store(true)
		}
	}
}
