package outside_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheREADMEsCommandsShowAReplay(t *testing.T) {
	tree := copyOfTree(t)
	tree.run("go", "build", "-o", os.DevNull, ".") // A first compilation can take longer than a server gets to start.

	start := tree.command("bash", "-c", find(t, "README.md", `(?m)^(go run \. *(?:#.*)?)$`))
	// The server is a child of go run, and would outlive it.
	start.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	t.Cleanup(func() {
		if start.Process != nil {
			_ = syscall.Kill(-start.Process.Pid, syscall.SIGKILL)
		}
	})
	shop := serve(t, start)
	require.Contains(t, shop.Output(), "Playground  "+shop.url)

	const documented = "http://127.0.0.1:8080"
	script := find(t, "README.md", "(?s)## See a replay\n.*?```sh\n(.*?)```")
	require.Contains(t, script, documented)
	answers := strings.Split(tree.run("bash", "-ec", strings.ReplaceAll(script, documented, shop.url)), "\n")
	require.Len(t, answers, 2)
	requireReplay(t, answers[0], answers[1])
}
