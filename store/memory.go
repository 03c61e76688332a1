package store

import (
	"context"
	"time"
)

// Memory says how far back a store remembers. Its times are by the store's clock.
type Memory struct {
	Now time.Time
	// Since is the time from which the store has kept every write: when it was first opened, or last lost data.
	Since time.Time
	// Lost is when a loss of data was last noticed, or zero.
	Lost time.Time
	// Accepted says that an operator has accepted that loss.
	Accepted bool
	// Tolerated says that the application has allowed the store to lose data.
	Tolerated bool
}

// Rememberer is a [Store] that knows how far back it remembers. The guard takes any other to have always kept
// everything, so a store that wraps another should pass these methods on.
type Rememberer interface {
	// Memory is called after each claim of id, and should need no round trip.
	// It must reflect any loss that happened before that claim.
	Memory(ctx context.Context, id string) (Memory, error)

	// Recall is Memory for the whole store, as it is now.
	Recall(ctx context.Context) (Memory, error)
}

// LossAccepter is a [Rememberer] that notices losses.
type LossAccepter interface {
	// AcceptLoss marks the last loss as accepted, for every instance. It returns the memory as it was.
	AcceptLoss(ctx context.Context) (Memory, error)
}
