// Package rig builds and runs the application as a process of its own, and plays its clients and its payment processor.
package rig

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/gqlonce/gqlonce/test/processes/app" // So that go test's cache notices a change to what is built.
)

const (
	// Today is the folder of the library as it is now, from a test's own folder.
	Today = "../../.."

	library        = "github.com/gqlonce/gqlonce"
	releasedCommit = "596c7e4"
)

// Released returns a folder that holds the released library, taken from this repository's history.
func Released(t *testing.T) string {
	t.Helper()
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "released.tar")
	run(t, "git", "-C", Today, "archive", "--output", archive, releasedCommit)
	run(t, "tar", "-xf", archive, "-C", dir)
	return dir
}

// BuildApp builds the application against the library in a folder, without the race detector, and returns its path.
func BuildApp(t *testing.T, folder string) string {
	t.Helper()
	module, binary := "..", filepath.Join(t.TempDir(), "app")
	if folder != Today { // That library needs another gqlgen, and generated code compiles only with the one that wrote it.
		module = t.TempDir()
		run(t, "cp", "-r", "../go.mod", "../go.sum", "../app", module)
		run(t, "go", "-C", module, "mod", "edit", "-replace", library+"="+folder)
		run(t, "go", "-C", module, "mod", "tidy")
		run(t, "go", "-C", module, "generate", "./app/graph")
	}
	// With cgo, each thread would have a stack of megabytes, which counts against a memory cap.
	run(t, "env", "CGO_ENABLED=0", "go", "-C", module, "build", "-buildvcs=false", "-o", binary, "./app/serve")
	return binary
}

// BuildStorefront builds the storefront in a folder, and returns its path.
func BuildStorefront(t *testing.T, folder string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "gqlonce")
	run(t, "go", "-C", folder, "build", "-buildvcs=false", "-o", binary, ".")
	return binary
}

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	cmd := exec.Command(name, args...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", cmd, out)
}
