package drill

import (
	"slices"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// Setup is a way to run Redis, the guard in front of it, and the work behind the guard.
type Setup struct {
	Name string
	// Safe says that the guarantee must hold. The other set-ups are run with AllowDataLoss, to count what they lose.
	Safe bool

	fsync              string // the appendfsync setting, or empty for no persistence
	replica            bool
	powerCut           bool // a restart loses the end of the append-only file
	withoutReplicaWait bool
	plain              bool

	// orders says that every request is under RERUN, and saves a row and books a parcel as well as charging.
	// steps says that it does those two by package step.
	orders, steps bool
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
}

// key returns a scope's nth key. The key chooses the route, and orders take only those under RERUN.
func (s Setup) key(n int) int {
	if s.orders {
		return 2*n + 1
	}
	return n
}

// routes counts the ways to the work. Consecutive values of n give [Setup.key] each of them.
func (s Setup) routes() int {
	if s.orders {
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

// kinds returns the faults that the set-up meets.
func (s Setup) kinds() []*faultKind {
	return slices.DeleteFunc(slices.Concat(commonFaults, s.faults), func(k *faultKind) bool { return k == failOver && !s.replica })
}
