package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxConns bounds the connections that are open or being opened, and so the goroutines that a driver can strand.
	maxConns = 32
	// maxBreaks is enough tries to get past every kept connection after a restart of the server.
	maxBreaks = 3
	// grace lets a connection finish opening, or finish a statement, after its caller has gone. To interrupt it
	// would close it, and the pool may have no other.
	grace = 2 * time.Second
	// fillTimeout ends a wait for a replacement. The next call starts another.
	fillTimeout = 30 * time.Second
	closeWait   = time.Second
)

// reserved counts the connections that are kept from each pool, so that several keepers cannot take them all.
var reserved = struct {
	sync.Mutex
	from map[*sql.DB]int
}{from: map[*sql.DB]int{}}

// conns keeps a few of a pool's connections, and borrows others while those are busy or being replaced.
type conns struct {
	pool    *sql.DB
	idle    chan *conn    // the kept ones that are not in use
	open    chan struct{} // a token for each connection
	filling atomic.Bool
	life    context.Context
	stop    context.CancelFunc

	mu         sync.Mutex // guards the fields below, and each conn's kept
	want, have int
}

type conn struct {
	*sql.Conn
	kept bool
}

func newConns(pool *sql.DB) *conns {
	s := &conns{pool: pool, idle: make(chan *conn, maxConns), open: make(chan struct{}, maxConns)}
	s.life, s.stop = context.WithCancel(context.Background())
	return s
}

// reserve decides to keep n connections, or one in share of what other keepers have left if that is less. It returns how many.
func (s *conns) reserve(n, share int) int {
	reserved.Lock()
	defer reserved.Unlock()
	if limit := s.pool.Stats().MaxOpenConnections; limit > 0 {
		n = max(0, min(n, (limit-reserved.from[s.pool])/share))
	}
	reserved.from[s.pool] += n
	s.want = n
	return n
}

// take returns an idle connection, or else the first to come from another call or from the pool.
func (s *conns) take(ctx context.Context) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case c := <-s.idle:
		s.refill()
		return c, nil
	default:
	}

	fetching, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer func() { time.AfterFunc(grace, cancel) }()
	fetched, failed, gone := make(chan *conn), make(chan error, 1), make(chan struct{})
	defer close(gone)
	for room := s.open; ; {
		select {
		case room <- struct{}{}:
			room = nil
			go func() {
				c, err := s.fetch(fetching)
				if err != nil {
					failed <- err
					return
				}
				select {
				case fetched <- c:
				case <-gone:
					s.give(c, false)
				}
			}()
		case c := <-fetched:
			return c, nil
		case err := <-failed:
			return nil, err
		case c := <-s.idle:
			return c, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// fetch turns a token, which the caller has put in open, into a connection.
func (s *conns) fetch(ctx context.Context) (*conn, error) {
	c, err := s.pool.Conn(ctx)
	if err != nil {
		<-s.open
		return nil, err
	}
	return &conn{Conn: c}, nil
}

// give ends a use of c. It is kept if it is wanted, and otherwise goes back to the pool.
func (s *conns) give(c *conn, discard bool) {
	if discard {
		s.disown(c)
		_ = c.Raw(func(any) error { return driver.ErrBadConn }) // The pool then closes it.
	} else if s.keep(c) {
		return
	}
	c.Close()
	<-s.open
}

func (s *conns) keep(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.kept && s.have < s.want {
		c.kept = true
		s.have++
	}
	if !c.kept || s.want == 0 {
		return false
	}
	s.idle <- c
	return true
}

// disown stops counting on c, so that another is kept in its place.
func (s *conns) disown(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.kept {
		c.kept = false
		s.have--
	}
}

func (s *conns) short() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.have < s.want
}

// refill replaces lost connections in the background, since the pool may have none to spare just now.
func (s *conns) refill() {
	if s.short() && s.filling.CompareAndSwap(false, true) {
		go func() {
			defer s.filling.Store(false)
			ctx, cancel := context.WithTimeout(s.life, fillTimeout)
			defer cancel()
			for s.short() {
				select {
				case s.open <- struct{}{}:
				case <-ctx.Done():
					return
				}
				c, err := s.fetch(ctx)
				if err != nil {
					return
				}
				s.give(c, false)
			}
		}()
	}
}

// fill waits until the connections that are wanted have been taken, or cannot be, or ctx ends.
func (s *conns) fill(ctx context.Context) {
	for s.refill(); s.filling.Load() && ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
}

func (s *conns) close() {
	s.stop()
	s.mu.Lock()
	want := s.want
	s.want = 0
	s.mu.Unlock()

	reserved.Lock()
	if reserved.from[s.pool] -= want; reserved.from[s.pool] == 0 {
		delete(reserved.from, s.pool)
	}
	reserved.Unlock()

	// The pool's own Close passes over connections in use, so calls get a moment to end. A stranded one never would.
	for limit := time.Now().Add(closeWait); len(s.open) > 0 && time.Now().Before(limit); {
		select {
		case c := <-s.idle:
			go s.give(c, false)
		case <-time.After(time.Millisecond):
		}
	}
}
