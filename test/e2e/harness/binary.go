package harness

import "testing"

// Binary returns the path of the gqlonce command.
func Binary(t testing.TB) string {
	t.Helper()
	return printed(t, build)
}
