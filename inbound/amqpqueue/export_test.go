package amqpqueue

import "time"

// WithMaxHold lets a test shrink the broker's 30 minutes to seconds.
func WithMaxHold(d time.Duration) Option { return func(q *Queue) { q.maxHold = d } }
