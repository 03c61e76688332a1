package redisstore

import (
	"context"
	"slices"
	"sync"
)

// largeBytes is the most that a call may move in a pipeline that it shares with others.
const largeBytes = 64 << 10

// lane lets large values cross the link one at a time, since many at once would share it until all were too late.
// The newest waiter goes first: under overload the oldest has too little time left to finish, and would waste its turn.
type lane struct {
	mu      sync.Mutex // guards the fields below
	busy    bool
	waiting []chan struct{}
}

// enter waits for a turn, which leave ends.
func (l *lane) enter(ctx context.Context) error {
	turn := make(chan struct{})
	l.mu.Lock()
	if l.busy {
		l.waiting = append(l.waiting, turn)
	} else {
		l.busy = true
		close(turn)
	}
	l.mu.Unlock()

	select {
	case <-turn:
	case <-ctx.Done():
	}
	err := ctx.Err()
	if err != nil && !l.withdraw(turn) {
		l.leave()
	}
	return err
}

// withdraw removes a waiter, and reports whether its turn had yet to come.
func (l *lane) withdraw(turn chan struct{}) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiting, turn)
	if i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return i >= 0
}

func (l *lane) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.waiting) - 1
	if l.busy = last >= 0; l.busy {
		close(l.waiting[last])
		l.waiting = l.waiting[:last]
	}
}
