// Package outside_test uses gqlonce as someone without this checkout would: a built binary, a fetched module, the
// README's commands and the compose file.
package outside_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const checkout = "../../.."

// folder is a temporary folder, and the environment of the commands that run in it.
type folder struct {
	t   *testing.T
	dir string
	env []string
}

// newFolder passes on Go's settings, but none of the storefront's and none of git's.
func newFolder(t *testing.T, env ...string) folder {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !slices.ContainsFunc([]string{"PATH=", "HOME=", "TMPDIR=", "XDG_", "GO"}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
	// The Dockerfile's flags. They let builds in different folders share Go's build cache.
	own := []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOWORK=off", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	return folder{t: t, dir: t.TempDir(), env: slices.Concat(inherited, own, env)}
}

// copyOfTree holds the files that a commit of the working tree would.
func copyOfTree(t *testing.T, env ...string) folder {
	f := newFolder(t, env...)
	names := output(t, exec.Command("git", "-C", checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		if errors.Is(err, fs.ErrNotExist) { // deleted since the last commit
			continue
		}
		require.NoError(t, err)
		f.write(name, string(text))
	}
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, text string) {
	f.t.Helper()
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(text), 0o600))
}

func (f folder) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = f.dir, f.env
	return cmd
}

func (f folder) run(name string, args ...string) string {
	f.t.Helper()
	return output(f.t, f.command(name, args...))
}

// output returns what cmd printed, or fails the test with its complaint.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &complaint)
	return strings.TrimSpace(string(out))
}

// read returns a file of the checkout.
func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, name))
	require.NoError(t, err)
	return string(text)
}

// find returns the group of pattern's first match in a file of the checkout.
func find(t *testing.T, name, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(read(t, name))
	require.NotNil(t, match, "%s has no %s", name, pattern)
	return match[1]
}
