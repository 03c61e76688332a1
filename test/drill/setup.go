package drill

import (
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// Setup is a way to run Redis, the guard in front of it, and the work behind the guard.
type Setup struct {
	Name string
	// Safe says that the guarantee must hold. The other set-ups are run to count what they lose.
	Safe bool

	fsync              string // the appendfsync setting, or empty for no persistence
	replica            bool
	powerCut           bool // a restart loses the end of the append-only file
	withoutReplicaWait bool
	plain              bool

	// orders says that every request is under RERUN, and saves a row and books a parcel as well as charging.
	// steps says that it does those two by package step.
	orders, steps bool
	// losses says that every request is under HOLD, and that Redis is made to forget.
	losses bool
	// fastestClock, if it is set, gives the requests dated keys, from clocks that are up to this far ahead.
	fastestClock time.Duration
	// faults are dealt together with the common ones.
	faults []*faultKind
}

// Setups are those that docs/drill.md compares.
var Setups = []Setup{
	{Name: "strict", Safe: true, fsync: "always", replica: true},
	{Name: "everysec", fsync: "everysec"},
	{Name: "everysec-power-cut", fsync: "everysec", powerCut: true},
	{Name: "no-replica-wait", fsync: "always", replica: true, withoutReplicaWait: true},
	{Name: "no-persistence"},
	{Name: "plain", fsync: "always", replica: true, plain: true},
	{Name: "steps", Safe: true, fsync: "always", replica: true, orders: true, steps: true, faults: stepFaults},
	{Name: "no-steps", fsync: "always", replica: true, orders: true, faults: orderFaults},
	{Name: "losses", Safe: true, fsync: "always", losses: true, fastestClock: 2 * time.Minute, faults: lossFaults},
	{Name: "losses-undated", fsync: "always", losses: true, faults: lossFaults},
	{Name: "losses-fast-clocks", fsync: "always", losses: true, fastestClock: 10 * time.Minute, faults: lossFaults},
}

func (s Setup) dated() bool { return s.fastestClock > 0 }

// allowsDataLoss spares the control with dated keys, since the option would let them all run.
func (s Setup) allowsDataLoss() bool { return !s.Safe && !s.dated() }

// key returns a scope's nth key. The key chooses the route: even ones are under HOLD, and odd ones under RERUN.
func (s Setup) key(n int) int {
	switch {
	case s.orders:
		return 2*n + 1
	case s.losses:
		return 2 * n
	default:
		return n
	}
}

// routes counts the ways to the work. Consecutive values of n give [Setup.key] each of them.
func (s Setup) routes() int {
	if s.orders || s.losses {
		return routes / 2
	}
	return routes
}

func (s Setup) phases() []app.Phase {
	if s.orders {
		return []app.Phase{app.Before, app.InTransaction, app.Charging, app.Booking, app.Booked, app.After}
	}
	return []app.Phase{app.Before, app.Charging, app.After}
}

func (s Setup) checks() []check {
	if s.orders {
		return orderChecks
	}
	return guardChecks
}

// storeChecks leaves out the set-ups whose ordinary restarts and failovers may lose data.
func (s Setup) storeChecks() []storeCheck {
	switch {
	case s.losses:
		return []storeCheck{falseLoss, missedLoss}
	case s.Safe:
		return []storeCheck{falseLoss}
	default:
		return nil
	}
}

// kinds returns the faults that the set-up meets.
func (s Setup) kinds() []*faultKind {
	return slices.DeleteFunc(slices.Concat(commonFaults, s.faults), func(k *faultKind) bool { return k == failOver && !s.replica })
}
