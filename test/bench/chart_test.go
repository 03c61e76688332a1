package bench_test

import (
	"fmt"
	"os"
	"strings"

	"github.com/gqlonce/gqlonce/test/bench/stack"
)

// drawChart writes an SVG with a bar for each stack's throughput.
func drawChart(path string, stacks []string, r results) error {
	const left, longest, top, step = 170, 400, 44, 32
	most := 0.0
	for _, name := range stacks {
		most = max(most, r.median(name, "rate"))
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="740" height="%d" font-family="sans-serif" font-size="14">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="26" font-weight="bold">New keys a second, 256 connections, on a Redis that syncs each write</text>
`, top+step*len(stacks)+8)
	for i, name := range stacks {
		y, width, colour := top+step*i, longest*r.median(name, "rate")/most, "#9aa5b1"
		if name == stack.GraphQL || name == stack.HTTP {
			colour = "#1f6feb"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>
<rect x="%d" y="%d" width="%.0f" height="22" fill="%s"/>
<text x="%.0f" y="%[2]d">%[9]s (%s Fiber)</text>
`, left-8, y+16, name, left, y, width, colour, left+width+8, number(r.median(name, "rate")), r.ratio(name, stack.Fiber, "rate"))
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
