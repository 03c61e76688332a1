package middleware

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// shield is a context whose cancellation is held back while guarded work runs. Whatever captured it before the
// claim, such as a dataloader or a transaction, then survives a hang-up along with the work.
// It costs nothing until someone watches it.
type shield struct {
	context.Context

	mu       sync.Mutex        // guards the fields below
	work     []context.Context // each ends with its attempt
	awaited  context.Context   // the work whose end will call release
	released context.Context   // done once the cancellation has been let through
	cancel   context.CancelCauseFunc

	adopts atomic.Bool // released takes derived contexts as its children, which saves each a goroutine
}

type shieldKey struct{}

// holdCancellation makes every shield above ctx wait for work.
// It reports false if one has already let a cancellation through.
func holdCancellation(ctx, work context.Context) bool {
	s, ok := ctx.Value(shieldKey{}).(*shield)
	if !ok {
		return true
	}
	if !holdCancellation(s.Context, work) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work = append(s.work, work)
	return s.released == nil || s.released.Err() == nil
}

// interrupted reports whether a shield above ctx has a cancellation, even one that it is holding back.
func interrupted(ctx context.Context) bool {
	s, ok := ctx.Value(shieldKey{}).(*shield)
	return ok && (s.Context.Err() != nil || interrupted(s.Context))
}

func (s *shield) Value(key any) any {
	if key == (shieldKey{}) {
		return s
	}
	if s.adopts.Load() {
		// The context package finds a cancellable parent through Value. released has no other value, so it hides none.
		if self := s.released.Value(key); self != nil {
			return self
		}
	}
	return s.Context.Value(key)
}

func (s *shield) Deadline() (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running() != nil {
		return time.Time{}, false
	}
	return s.Context.Deadline()
}

func (s *shield) Done() <-chan struct{} { return s.watch().Done() }

func (s *shield) Err() error {
	err := s.Context.Err()
	if err == nil {
		return nil
	}
	released := s.watch()
	if s.release(); released.Err() == nil {
		return nil
	}
	return err
}

func (s *shield) watch() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released == nil {
		s.released, s.cancel = context.WithCancelCause(context.Background())
		_, timed := s.Context.Deadline()
		// An adopted child takes its error from released, which is always Canceled. Under a deadline it must be able to
		// report DeadlineExceeded, so it is not adopted.
		s.adopts.Store(!timed)
		context.AfterFunc(s.Context, s.release)
	}
	return s.released
}

// release lets the parent's cancellation through, now or when the running work ends.
func (s *shield) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if work := s.running(); work == nil {
		s.cancel(context.Cause(s.Context))
	} else if work != s.awaited {
		s.awaited = work
		context.AfterFunc(work, s.release)
	}
}

func (s *shield) running() context.Context {
	for len(s.work) > 0 && s.work[0].Err() != nil {
		s.work = s.work[1:]
	}
	if len(s.work) == 0 {
		return nil
	}
	return s.work[0]
}
