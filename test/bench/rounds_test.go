// The benchmark is a set of tests, which check that every request did what it is timed for and assert nothing about
// speed. With the default flags they are a quick smoke test; scripts/bench runs them for figures.
package bench_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

var (
	rounds    = flag.Int("rounds", 1, "rounds of each comparison")
	roundTime = flag.Duration("round", 30*time.Millisecond, "the length of one round")
	full      = flag.Bool("full", false, "use the full sizes")
	chartPath = flag.String("chart", "", "where to draw the chart")
)

// sized is large in a full run, and small in the smoke test.
func sized(small, large int) int {
	if *full {
		return large
	}
	return small
}

// sample is the figures of one round, by name.
type sample map[string]float64

// results holds each contender's rounds.
type results map[string][]sample

// interleave measures each contender once in every round, in shuffled order, after a round that warms them up.
func interleave(contenders []string, measure func(contender string) sample) results {
	all, order := results{}, slices.Clone(contenders)
	for round := -sized(0, 1); round < *rounds; round++ {
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, contender := range order {
			if figures := measure(contender); round >= 0 {
				all[contender] = append(all[contender], figures)
			}
		}
	}
	return all
}

func (r results) median(contender, figure string) float64 {
	var values []float64
	for _, figures := range r[contender] {
		values = append(values, figures[figure])
	}
	return median(values)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// ratio compares two contenders' medians.
func (r results) ratio(a, b, figure string) string {
	return fmt.Sprintf("%.2f×", r.median(a, figure)/r.median(b, figure))
}

// table prints a Markdown table's heading, and returns a function that prints a row. The smoke test's figures mean nothing.
func table(title string, columns ...string) func(cells ...string) {
	if !*full {
		return func(...string) {}
	}
	row := func(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
	return row
}

// number keeps three significant digits, or the whole number.
func number(value float64) string {
	if value >= 99.5 || value <= -99.5 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
