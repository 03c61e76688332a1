package recipes_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPoolInPlaceOfATransactionDoesNotCompile(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "build", "-gcflags=-e", "./testdata/pools").CombinedOutput()
	require.Error(t, err)
	for i, line := range strings.Split(read(t, "testdata/pools/pools.go"), "\n") {
		if place := fmt.Sprintf("pools.go:%d:", i+1); strings.HasSuffix(line, "// refused") {
			require.Regexp(t, place+`.* does not implement (step.Transaction|pgx.Tx)`, string(out))
		} else {
			require.NotContains(t, string(out), place)
		}
	}
}
