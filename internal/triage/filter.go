package triage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
)

// States are those that a filter may name.
var States = []guard.State{guard.Unknown, guard.Failed, guard.Running, guard.Completed, Released, Resolved, Unreadable}

// Filter picks keys. An unreadable record matches every filter, since it may be any key.
type Filter struct {
	// States is empty for every key that the store holds something against.
	States           []guard.State
	Operation, Scope string
	// Since and Until bound the key's first claim. Until is not included.
	Since, Until time.Time
	// WithoutAnswers leaves out the completed keys that have a whole answer, which are then only counted.
	WithoutAnswers bool
}

// FilterText is a filter as a person types it. The tags make it the flags of a command.
type FilterText struct {
	State     []string `placeholder:"STATE" help:"Only keys in these states: unknown, failed, running, completed, released, resolved or unreadable."`
	Operation string   `placeholder:"NAME" help:"Only keys of this operation. A key that has a whole answer keeps neither its operation nor its scope."`
	Scope     string   `placeholder:"TEXT" help:"The caller's scope, exactly. In the storefront, a workspace's name will do."`
	Since     string   `placeholder:"TIME" help:"Only keys that began at this time or later: an age such as 90m or 2d, or a time in UTC such as '2027-01-04 13:00'."`
	Until     string   `placeholder:"TIME" help:"Only keys that began before this time."`
}

// Parse returns the filter, or says what is wrong with the text.
func (t FilterText) Parse(now time.Time) (f Filter, err error) {
	f = Filter{Operation: Unquote(t.Operation), Scope: t.Scope}
	for name := range strings.FieldsFuncSeq(Unquote(strings.Join(t.State, ",")), func(r rune) bool { return r == ',' || r == ' ' }) {
		state := guard.State(strings.ToLower(name))
		if !slices.Contains(States, state) {
			return f, fmt.Errorf("the state is %q, and must be one of %s", name, strings.Trim(fmt.Sprint(States), "[]"))
		}
		f.States = append(f.States, state)
	}
	if f.Since, err = parseTime("since", t.Since, now); err != nil {
		return f, err
	}
	if f.Until, err = parseTime("until", t.Until, now); err != nil {
		return f, err
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return f, fmt.Errorf("since (%s) must be earlier than until (%s)", f.Since.Format(time.DateTime), f.Until.Format(time.DateTime))
	}
	return f, nil
}

// units shortens the words of an age to those of [time.ParseDuration], and to "d".
var units = strings.NewReplacer(" ", "", "ago", "", "days", "d", "day", "d", "hours", "h", "hour", "h", "minutes", "m", "minute", "m", "min", "m")

func parseTime(name, typed string, now time.Time) (time.Time, error) {
	text := strings.ToUpper(strings.Join(strings.Fields(Unquote(typed)), " "))
	if text == "" {
		return time.Time{}, nil
	}
	age := strings.TrimPrefix(units.Replace(strings.ToLower(text)), "-")
	if d, err := time.ParseDuration(age); err == nil {
		return now.Add(-d).UTC(), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(age, "d"), 10, 16); err == nil && strings.HasSuffix(age, "d") {
		return now.UTC().AddDate(0, 0, -int(days)), nil
	}
	text = strings.Replace(strings.TrimSuffix(text, " UTC"), " ", "T", 1)
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return t, nil
	}
	for _, clock := range []string{"T15:04:05", "T15:04"} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"} {
			if t, err := time.Parse(time.DateOnly+clock+offset, text); err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%s is %q: give an age such as 90m, 6h or 2d, or a time in UTC such as 2027-01-04 13:00", name, typed)
}

// Unquote drops the space and the quotes that come along when text is pasted.
func Unquote(text string) string {
	return strings.TrimSpace(strings.Trim(strings.TrimSpace(text), "\"'`“”‘’"))
}

// needsAnswered reports whether a whole answer's record could match. It has no operation and no scope.
func (f Filter) needsAnswered() bool {
	return (len(f.States) == 0 || slices.Contains(f.States, guard.Completed)) && f.Operation == "" && f.Scope == "" && !f.WithoutAnswers
}

// matches takes alias, unless it is empty, for another spelling of the scope.
func (f Filter) matches(k Key, alias string) bool {
	switch {
	case k.Err != nil:
		return true
	case f.Operation != "" && !strings.EqualFold(f.Operation, k.Operation),
		f.Scope != "" && (k.Scope == "" || !slices.Contains([]string{f.Scope, Unquote(f.Scope), alias}, k.Scope)),
		k.Started.Before(f.Since),
		!f.Until.IsZero() && !k.Started.Before(f.Until):
		return false
	case len(f.States) == 0:
		return k.State != guard.Unseen
	default:
		return slices.Contains(f.States, k.State) || slices.Contains(f.States, k.Standing())
	}
}
