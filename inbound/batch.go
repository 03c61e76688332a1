package inbound

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxItems = 10_000
	// maxBatchBytes bounds the bodies of a batch's events together. Each repeats what surrounds the list, so without
	// a bound their size would grow with the square of the delivery's.
	maxBatchBytes = 64 << 20
)

var (
	errBatchTooLarge = errors.New("the batch is too large: the limit is 10,000 events, and 64 MiB once each has its own copy of what surrounds the list")

	pathStep = regexp.MustCompile(`(?:\\.|[^.])+`)
)

// batch collects the bodies of a delivery's events, within the limits.
type batch struct {
	bodies []string
	bytes  int
}

func (b *batch) add(body string) error {
	b.bodies, b.bytes = append(b.bodies, body), b.bytes+len(body)
	if tooLarge(len(b.bodies), b.bytes) {
		return errBatchTooLarge
	}
	return nil
}

func tooLarge(items, bytes int) bool { return items > maxItems || items > 1 && bytes > maxBatchBytes }

// keepApart numbers the items of one batch that share an id and differ. A sender does not retry within a delivery, so
// they are separate events. A hash would not do for the number, because a retry counter in the body changes it.
func keepApart(messages []message) {
	numbers := map[string]map[string]int{} // by id, and then by body
	for i := range messages {
		m := &messages[i]
		if isBlank(m.id) {
			continue
		}
		if numbers[m.id] == nil {
			numbers[m.id] = map[string]int{}
		}
		seen, body := numbers[m.id], m.bodyHash()
		if seen[body] == 0 {
			seen[body] = len(seen) + 1
		}
		if seen[body] > 1 {
			m.id += ":item:" + strconv.Itoa(seen[body])
		}
	}
}

// listsOn returns the path of each list that a path enters at index 0, outermost first. That of the whole body is "".
func listsOn(path string) (lists []string) {
	for _, step := range pathStep.FindAllStringIndex(path, -1) {
		if path[step[0]:step[1]] == "0" {
			lists = append(lists, path[:max(step[0]-1, 0)])
		}
	}
	return lists
}

// split gives each a copy of a JSON text for every item of the lists, in which that item is alone.
// So a consumer finds an event at the same path, whether or not it came in a batch.
func split(text string, lists []string, each func(text string) error) error {
	if len(lists) == 0 {
		return each(text)
	}
	before, list, after := around(text, lists[0])
	if !list.IsArray() || !list.Get("1").Exists() {
		return split(text, lists[1:], each)
	}
	for _, item := range list.ForEach {
		if err := split(before+"["+item.Raw+"]"+after, lists[1:], each); err != nil {
			return err
		}
	}
	return nil
}

// splitForm is split for a form, in which the fields of an item have its index in their names, as in list[1][id].
func splitForm(fields url.Values, lists []string, each func(text string) error) error {
	if len(lists) == 0 {
		return each(fields.Encode())
	}
	var prefix string
	if lists[0] != "" {
		dotted, bracketed := fieldNames(lists[0])
		prefix = regexp.QuoteMeta(dotted+".") + "|" + regexp.QuoteMeta(bracketed+"[")
	}
	ofItem, err := regexp.Compile(`(?s)^(` + prefix + `)(\d{1,9})([.\[\]].*|)$`)
	if err != nil { // The path is not UTF-8.
		return each(fields.Encode())
	}
	shared, items := url.Values{}, map[int]url.Values{}
	for name, values := range fields {
		match := ofItem.FindStringSubmatch(name)
		if match == nil {
			shared[name] = values
			continue
		}
		index, _ := strconv.Atoi(match[2])
		if items[index] == nil {
			items[index] = url.Values{}
		}
		name = match[1] + "0" + match[3]
		items[index][name] = append(items[index][name], values...)
	}
	if len(items) == 0 {
		return each(fields.Encode())
	}
	for _, index := range slices.Sorted(maps.Keys(items)) {
		maps.Copy(items[index], shared)
		if err := splitForm(items[index], lists[1:], each); err != nil {
			return err
		}
		delete(items, index)
	}
	return nil
}

// around cuts a JSON text at the value at path. If there is none, before is the whole text.
func around(text, path string) (before string, value gjson.Result, after string) {
	if path == "" {
		return "", gjson.Parse(text), ""
	}
	value = gjson.Get(text, path)
	if !value.Exists() || !strings.HasPrefix(text[value.Index:], value.Raw) {
		return text, gjson.Result{}, ""
	}
	return text[:value.Index], value, text[value.Index+len(value.Raw):]
}

// replaced returns a JSON text with another value at path, if it has one there.
func replaced(text, path, raw string) string {
	before, value, after := around(text, path)
	if !value.Exists() {
		return text
	}
	return before + raw + after
}
