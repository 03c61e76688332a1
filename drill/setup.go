package drill

// Setup is a way to run Redis, and the guard in front of it.
type Setup struct {
	Name string
	// Safe says that the guarantee must hold. The other set-ups are run with AllowDataLoss, to count what they lose.
	Safe bool

	fsync              string // the appendfsync setting, or empty for no persistence
	replica            bool
	powerCut           bool // a restart loses the end of the append-only file
	withoutReplicaWait bool
	plain              bool
}

// Setups are those that docs/drill.md compares.
var Setups = []Setup{
	{Name: "strict", Safe: true, fsync: "always", replica: true},
	{Name: "everysec", fsync: "everysec"},
	{Name: "everysec-power-cut", fsync: "everysec", powerCut: true},
	{Name: "no-replica-wait", fsync: "always", replica: true, withoutReplicaWait: true},
	{Name: "no-persistence"},
	{Name: "plain", fsync: "always", replica: true, plain: true},
}
