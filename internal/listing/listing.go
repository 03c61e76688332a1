// Package listing prints what commands list, so that no text from a user can pass for a line or a command of its own.
package listing

import (
	"bufio"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// Format is the flag that every listing takes.
type Format struct {
	JSON bool `name:"json" help:"Print one line of JSON for each, with every field."`
}

// Print writes a line for each row as it arrives: its JSON, or what summary says of it.
func Print[T any](f Format, rows iter.Seq2[T, error], summary func(T) string) error {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for row, err := range rows {
		if err != nil {
			return err
		}
		var line strings.Builder
		if f.JSON {
			encoder := json.NewEncoder(&line)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(row); err != nil {
				return err
			}
		} else {
			line.WriteString(summary(row))
		}
		if _, err := fmt.Fprintln(out, Inert(strings.TrimSuffix(line.String(), "\n"))); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Inert escapes, as JSON does, whatever a terminal would obey or hide. encoding/json itself leaves C1 controls and
// changes of writing direction as they are.
func Inert(line string) string {
	var text strings.Builder
	for _, r := range line {
		if unicode.IsGraphic(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// Columns joins the parts of a line.
func Columns(texts ...string) string { return strings.Join(texts, "  ") }

// Timestamp writes a time in UTC, to the millisecond.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Convert passes on errors, and the rows that f keeps.
func Convert[In, Out any](rows iter.Seq2[In, error], f func(In) (out Out, keep bool)) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		for row, err := range rows {
			var out Out
			keep := true
			if err == nil {
				out, keep = f(row)
			}
			if keep && !yield(out, err) {
				return
			}
		}
	}
}
