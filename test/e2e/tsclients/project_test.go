package tsclients_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const source = "../../../js"

var (
	projectDir string
	install    = sync.OnceValue(installArchive)
)

func TestMain(m *testing.M) {
	defer func() { _ = os.RemoveAll(projectDir) }()
	m.Run()
}

// installed returns a project that began empty, and now has the package's archive and the compiled js/test/consumer.
func installed(t *testing.T) string {
	t.Helper()
	require.DirExists(t, source+"/node_modules", "run scripts/npm js, or scripts/test")
	require.NoError(t, install())
	return projectDir
}

func installArchive() error {
	js, err := filepath.Abs(source)
	if err != nil {
		return err
	}
	if projectDir, err = os.MkdirTemp("", "gqlonce-npm"); err != nil {
		return err
	}
	// The archive has no dependencies, so it installs offline. The libraries are then linked in at their locked versions.
	// Their declarations are not checked, but the package's own are, without the DOM's types.
	cmd := exec.Command("bash", "-euc", `
		npm pack --silent --pack-destination . "$0"
		echo '{"type": "module"}' >package.json
		npm install --offline --no-audit --no-fund ./gqlonce-*.tgz
		ln -s "$0"/node_modules/{@apollo,@types,@urql,graphql,graphql-request,relay-runtime} node_modules
		cp "$0"/test/consumer/*.ts "$0"/example/* .
		PATH=$0/node_modules/.bin:$PATH
		tsc --strict --module nodenext --target es2022 --skipLibCheck --types node *.ts
		tsc --strict --module nodenext --lib es2022 --types node --noEmit node_modules/gqlonce/dist/index.d.ts
		esbuild checkout.ts --bundle --format=esm --outfile=checkout.js`, js)
	cmd.Dir = projectDir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("install and compile: %w\n%s", err, out)
	}
	return nil
}
