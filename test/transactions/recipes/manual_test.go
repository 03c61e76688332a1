package recipes_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTheGuideToStepsShowsCodeThatIsTested(t *testing.T) {
	unindented := func(code string) string { return regexp.MustCompile(`(?m)^[ \t]+`).ReplaceAllString(code, "") }
	var tested strings.Builder
	for _, pattern := range []string{"*.go", "../../processes/steps/*"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			tested.WriteString(unindented(read(t, path)))
		}
	}
	page := read(t, "../../../docs/steps.md")
	shown := regexp.MustCompile("(?s)```\\w+\n(.*?)\n *```").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, shown)
	require.Len(t, shown, strings.Count(page, "```")/2, "each block names its language")
	for _, block := range shown {
		if !strings.Contains(tested.String(), unindented(block[1])) {
			t.Errorf("no tested file has this:\n%s", block[1])
		}
	}
}
