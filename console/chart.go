package console

import "time"

// chart shows when the keys that are now unknown began. A failover or a crash stands out as one tall bar.
type chart struct {
	// Each says how long a bar lasts.
	Each string
	Bars []bar
	Most int
	// Earlier counts the keys that began before the first bar.
	Earlier int
}

// bar has its place and size in percent of the chart.
type bar struct {
	From, Until         time.Time
	Count               int
	X, Y, Width, Height float64
}

const chartBars = 48

// spans are the lengths that a bar may have. The shortest is used with which the chart reaches the oldest key.
var spans = []struct {
	length time.Duration
	name   string
}{{5 * time.Minute, "5 minutes"}, {30 * time.Minute, "half hour"}, {4 * time.Hour, "4 hours"}}

func newChart(began []time.Time, now time.Time) (c chart) {
	for _, span := range spans {
		start := now.UTC().Truncate(span.length).Add(-(chartBars - 1) * span.length)
		c = chart{Each: span.name, Bars: make([]bar, chartBars)}
		for i := range c.Bars {
			from := start.Add(time.Duration(i) * span.length)
			c.Bars[i] = bar{From: from, Until: from.Add(span.length)}
		}
		for _, t := range began {
			if t.Before(start) {
				c.Earlier++
				continue
			}
			b := &c.Bars[min(t.Sub(start)/span.length, chartBars-1)] // Another instance's clock may be ahead.
			b.Count++
			c.Most = max(c.Most, b.Count)
		}
		if c.Earlier == 0 {
			break
		}
	}
	for i := range c.Bars {
		const slot, lowest = 100.0 / chartBars, 4
		b := &c.Bars[i]
		b.X, b.Width = (float64(i)+0.1)*slot, 0.8*slot
		b.Height = max(100*float64(b.Count)/float64(max(c.Most, 1)), lowest)
		b.Y = 100 - b.Height
	}
	return c
}
