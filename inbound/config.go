package inbound

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
)

// Config holds a gateway's settings. Guard, Publisher and Source are required; elsewhere zero means the default.
type Config struct {
	// Guard keeps the records. Its Scope and Retention play no part.
	Guard *guard.Guard

	// Publisher gets each event that is not a duplicate.
	Publisher Publisher

	// Source returns the source that a request is addressed to. It is called for each request, before the signature
	// is checked, so sources can change while the server runs. [ErrUnknownSource] gives 404, and any other error 503.
	Source func(*http.Request) (Source, error)

	// Timeout is the time from a request's last byte to its answer. A concurrent duplicate waits for up to half of
	// it. The default is 4 seconds, because Shopify gives up at 5.
	Timeout time.Duration

	// MaxBodyBytes is the largest body that is accepted. The default is 5 MiB, above the 3 MB that Meta may send.
	// This module's queues cannot hold a body of 6 MiB, so a larger limit needs a Publisher of your own.
	MaxBodyBytes int64

	// OnTwins gets dropped duplicates in batches, one call at a time, and delays no request. While it runs up to 10,000
	// reports wait; lost counts those beyond that since the last call.
	OnTwins func(twins []Twin, lost int)

	// Logger gets refusals and failures, without bodies or secrets.
	// The default is zerolog's global logger, for warnings and errors.
	Logger *zerolog.Logger
}

// Source is one sender's account, such as one Stripe endpoint.
type Source struct {
	// Name is the space in which event ids are unique. A renamed source forgets its events.
	Name string
	// Tenant chooses the queue.
	Tenant string
	// Sender checks and reads deliveries.
	Sender *Sender
	// FailOpen publishes an event that has an id even when its record cannot be checked, in place of answering 503.
	// Its duplicates are then published too, under the same id.
	FailOpen bool
}

// ErrUnknownSource is what [Config.Source] returns for a request that is addressed to no source.
var ErrUnknownSource = errors.New("there is no such source")

func (c Config) validate() error {
	var errs []error
	if c.Guard == nil {
		errs = append(errs, errors.New("Guard is required: use guard.New"))
	} else if most := c.Guard.Adapter().MaxAnswerBytes(); most < maxAnswerBytes {
		errs = append(errs, fmt.Errorf("Guard's MaxAnswerBytes is %d: it must be at least %d", most, maxAnswerBytes))
	}
	if c.Publisher == nil {
		errs = append(errs, errors.New("Publisher is required: give a queue"))
	}
	if c.Source == nil {
		errs = append(errs, errors.New("Source is required: give a function that returns a request's source"))
	}
	if c.Timeout < time.Millisecond {
		errs = append(errs, fmt.Errorf("Timeout is %v: it must be at least 1ms", c.Timeout))
	}
	if c.MaxBodyBytes < 1 {
		errs = append(errs, fmt.Errorf("MaxBodyBytes is %d: it must be at least 1", c.MaxBodyBytes))
	}
	return errors.Join(errs...)
}

func (s Source) validate() error {
	if s.Name == "" || s.Tenant == "" || s.Sender == nil || s.Sender.read == nil {
		return errors.New("a source needs a Name, a Tenant, and a Sender from one of this package's constructors")
	}
	return nil
}
