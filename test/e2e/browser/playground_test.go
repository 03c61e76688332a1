package browser_test

import (
	"flag"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

var screenshot = flag.Bool("screenshot", false, "save the playground as docs/playground.png")

func TestThePrintedLinkShowsAReplayInChromium(t *testing.T) {
	shop := harness.Start(t)
	printed := regexp.MustCompile(`(?m)^Playground +(\S+)$`).FindStringSubmatch(shop.Output())
	require.NotNil(t, printed, shop.Output())

	args := []string{printed[1]}
	if *screenshot {
		args = append(args, "../../../docs/playground.png")
	}
	runTypeScript(t, "playground.test.ts", args...)

	require.Equal(t, 1, shop.Orders("sandbox"))
	require.Equal(t, 1, shop.Charges("sandbox"))
}
