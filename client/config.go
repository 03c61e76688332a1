package client

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// Config sets up a [Transport]. The zero value of each field means its default.
type Config struct {
	// Base sends each attempt, so it is the place to add credentials. The default is [http.DefaultTransport].
	Base http.RoundTripper

	// AutoKey gives a [NewKey] to each write that has none. Each call is then one intended write.
	// Set it only if every endpoint that the transport reaches honours keys: one that ignores them runs each retry.
	AutoKey bool

	// Attempts is how many times a request may be sent. The default is 20.
	Attempts int

	// Patience is how long after the first attempt another may start. Keep it well below the server's retention.
	// The default is 2 minutes, which outlasts a crashed server's lease.
	Patience time.Duration

	// AttemptTimeout is how long an attempt that can be repeated waits for its reply. It does not limit a stream
	// that has begun. The default is 30 seconds.
	AttemptTimeout time.Duration

	// Delay is the first pause between attempts, give or take half. It doubles up to 100 times its size.
	// The default is 100 milliseconds.
	Delay time.Duration
}

func (c Config) withDefaults() Config {
	if c.Base == nil {
		c.Base = http.DefaultTransport
	}
	c.Attempts = cmp.Or(c.Attempts, 20)
	c.Patience = cmp.Or(c.Patience, 2*time.Minute)
	c.AttemptTimeout = cmp.Or(c.AttemptTimeout, 30*time.Second)
	c.Delay = cmp.Or(c.Delay, 100*time.Millisecond)
	return c
}

func (c Config) validate() error {
	switch {
	case c.Attempts < 1:
		return fmt.Errorf("client: Attempts must be at least 1, not %d", c.Attempts)
	case c.Patience < 0:
		return fmt.Errorf("client: Patience must be positive, not %s", c.Patience)
	case c.AttemptTimeout < 0:
		return fmt.Errorf("client: AttemptTimeout must be positive, not %s", c.AttemptTimeout)
	case c.Delay < 0 || c.Delay > time.Hour:
		return fmt.Errorf("client: Delay must be positive and at most 1h, not %s", c.Delay)
	}
	return nil
}
