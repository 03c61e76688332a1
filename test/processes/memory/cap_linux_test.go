package memory_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gqlonce/gqlonce/test/processes/app"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

const mib = 1 << 20

// usage is the most memory that a process has had, in bytes, by the kernel's count.
type usage struct {
	resident uint64
	// mapped is its private writable memory, which is what the cap limits. Go does not unmap its heap, so this is a peak too.
	mapped uint64
}

func (u usage) String() string {
	return fmt.Sprintf("%d MiB resident, %d MiB mapped", u.resident/mib, u.mapped/mib)
}

func usageOf(t *testing.T, instance *rig.Instance) usage {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", instance.PID))
	require.NoError(t, err)
	field := func(name string) (kib uint64) {
		_, rest, _ := strings.Cut(string(status), name+":")
		_, err := fmt.Sscan(rest, &kib)
		require.NoError(t, err, name)
		return kib << 10
	}
	return usage{resident: field("VmHWM"), mapped: field("VmData")}
}

// capMemory has the kernel refuse the process more mapped memory than this, which ends a Go program.
func capMemory(t *testing.T, instance *rig.Instance, bytes uint64) {
	t.Helper()
	require.NoError(t, unix.Prlimit(instance.PID, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
}

// lastWords returns the line with which the Go runtime ended a process, or nothing.
func lastWords(instance *rig.Instance) string {
	_, rest, _ := strings.Cut(instance.Output(), "fatal error: ")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

func TestCapEndsAProcessThatExceedsIt(t *testing.T) {
	sizes := map[string]int{"within": 3 * mib, "beyond": 128 * mib}
	processor := rig.NewProcessor(t, func(_ context.Context, job string) ([]byte, error) { return make([]byte, sizes[job]), nil })
	instance := rig.StartApp(t, rig.BuildApp(t, rig.Today), app.Config{Store: rig.Redis(t).URL(), Processor: processor.URL})
	capMemory(t, instance, usageOf(t, instance).mapped+64*mib)

	require.Len(t, instance.Send(t.Context(), rig.Route("hold", "within")).Body, sizes["within"])
	require.Error(t, instance.Send(t.Context(), rig.Route("hold", "beyond")).Err)
	require.NotZero(t, instance.Wait())
	require.Contains(t, lastWords(instance), "memory")
}
