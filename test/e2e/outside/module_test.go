package outside_test

import (
	"os/exec"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
)

const module, version = "github.com/gqlonce/gqlonce", "v0.99.0"

func TestTheModuleWorksWhenFetchedFromGit(t *testing.T) {
	fetching := publish(t)

	t.Run("go install gives the storefront", func(t *testing.T) {
		user := newFolder(t, fetching...)
		user.env = append(user.env, "GOBIN="+user.dir)
		user.run("go", "install", module+"@latest")
		require.Equal(t, "gqlonce "+version, user.run(user.path("gqlonce"), "--version"))
		requireServesFromAnEmptyFolder(t, user.path("gqlonce"))
	})

	t.Run("a program imports the library", func(t *testing.T) {
		user := newFolder(t, fetching...)
		user.write("main.go", read(t, "test/e2e/outside/testdata/main.go"))
		user.run("go", "mod", "init", "example.com/shop")
		user.run("go", "get", ".")
		require.Equal(t, version, user.run("go", "list", "-m", "-f", "{{.Version}}", module))
		require.Equal(t, "201 order 1 replay=\n201 order 1 replay=true\n1 placed", user.run("go", "run", "."))
	})
}

// publish tags the working tree in a new repository, and returns the environment in which go fetches it from there.
// That go has a module cache of its own, and takes the dependencies from the real one's files, so it needs no network.
func publish(t *testing.T) []string {
	t.Helper()
	origin, settings := copyOfTree(t), newFolder(t)
	origin.run("git", "init")
	origin.run("git", "add", "--all", "--force")
	origin.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "Release")
	origin.run("git", "tag", version)
	settings.run("git", "config", "--file", "gitconfig", "url.file://"+origin.dir+".insteadOf", "https://"+module)

	output(t, exec.Command("go", "-C", checkout, "mod", "download"))
	return []string{
		"GIT_CONFIG_GLOBAL=" + settings.path("gitconfig"),
		"GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + path.Dir(module),
		"GONOPROXY=" + path.Dir(module),
		"GOPROXY=file://" + settings.run("go", "env", "GOMODCACHE") + "/cache/download",
		"GOSUMDB=off", // The download above checked them against go.sum.
		"GOMODCACHE=" + settings.path("modules"),
		"GOFLAGS=-trimpath -modcacherw",
	}
}
