package harness

import (
	"regexp"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

var consoleLink = regexp.MustCompile(`(?m)^Console +(\S+)\n`)

// Console starts gqlonce console on the storefront's data, and returns the link that it prints.
func (s *Storefront) Console() string {
	s.t.Helper()
	process := testserver.Start(s.t, s.command("console"), func() bool { return true })
	require.Eventually(s.t, func() bool { return consoleLink.MatchString(process.Output()) }, time.Minute, 10*time.Millisecond)
	return consoleLink.FindStringSubmatch(process.Output())[1]
}
