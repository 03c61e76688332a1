package outside_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDockerfilesBinaryReplaysAnOrderWithoutItsSources(t *testing.T) {
	requireServesFromAnEmptyFolder(t, buildAsDocker(t))
}

// buildAsDocker runs the Dockerfile's build command on what .dockerignore leaves, and keeps only the binary.
func buildAsDocker(t *testing.T) string {
	t.Helper()
	tree := copyOfTree(t)
	for ignored := range strings.FieldsSeq(read(t, ".dockerignore")) {
		require.NoError(t, os.RemoveAll(tree.path(ignored)))
	}
	tree.run("sh", "-c", find(t, "Dockerfile", `(?m)^RUN (.*go build .*)$`))

	binary := filepath.Join(t.TempDir(), "gqlonce")
	require.NoError(t, os.Rename(tree.path(find(t, "Dockerfile", `COPY --from=build /src/(\S+)`)), binary))
	require.NoError(t, os.RemoveAll(tree.dir))
	return binary
}
