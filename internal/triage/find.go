package triage

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gqlonce/gqlonce/guard"
)

// maxSplits bounds the store calls of one search, which tries each space as the one between scope and key.
const maxSplits = 8

// ErrNotAKey refuses text that names no key.
var ErrNotAKey = errors.New("a record id has 32 hex digits, and a downstream key 57 characters")

var (
	idOrDownstreamKey = regexp.MustCompile(`^([0-9a-f]{32})(-[0-9a-f]{24})?$`)
	spaces            = regexp.MustCompile(`[\s\p{Zs}]+`)
	idInLine          = regexp.MustCompile(`\b[0-9a-f]{32}\b`)
)

// RecordID returns the id in a record id or a downstream key, or "".
func RecordID(text string) string {
	if match := idOrDownstreamKey.FindStringSubmatch(strings.ToLower(Unquote(text))); match != nil {
		return match[1]
	}
	return ""
}

// Show reads one key. An unreadable record is a key too, and not an error.
func (d *Desk) Show(id string) (Key, error) {
	record, err := d.Admin.Show(id)
	if record.Err != nil {
		err = nil
	}
	return Key{record}, err
}

// ByID finds a key by a record id, a downstream key, or an id that the directory knows.
func (d *Desk) ByID(ctx context.Context, text string) (Key, error) {
	id := RecordID(text)
	if id == "" && d.Directory != nil {
		known, err := d.Directory.Record(ctx, Unquote(text))
		if err != nil {
			return Key{}, fmt.Errorf("look up the id: %w", err) // The text may hold a client's key.
		}
		id = RecordID(known)
	}
	if id == "" {
		return Key{}, ErrNotAKey
	}
	return d.Show(id)
}

// ByKey finds a client's key. The scope is taken as a name in the directory only if it has no such key as it stands.
func (d *Desk) ByKey(ctx context.Context, scope, key string) (Key, error) {
	exact, err := d.Show(guard.RecordID(scope, key))
	if err != nil || exact.Standing() != guard.Unseen {
		return exact, err
	}
	alias, err := d.scopeNamed(ctx, scope)
	if err != nil || alias == "" {
		return exact, err
	}
	return d.Show(guard.RecordID(alias, key))
}

// Search finds a key as ByID does, by a scope and a key with space between them, or by a record id in a pasted line.
// A scope or a key may hold spaces itself, so it tries each reading until one finds a record. If none does, and one of
// them failed, it returns that failure, since the key may not be unseen.
func (d *Desk) Search(ctx context.Context, text string) (Key, error) {
	text = strings.TrimSpace(text)
	readings := []func() (Key, error){func() (Key, error) { return d.ByID(ctx, text) }}
	for _, gap := range spaces.FindAllStringIndex(text, maxSplits) {
		readings = append(readings, func() (Key, error) { return d.ByKey(ctx, Unquote(text[:gap[0]]), Unquote(text[gap[1]:])) })
	}
	if id := idInLine.FindString(text); id != "" && RecordID(text) == "" {
		readings = append(readings, func() (Key, error) { return d.Show(id) })
	}
	var (
		unseen  Key
		failure error
	)
	for _, read := range readings {
		switch k, err := read(); {
		case errors.Is(err, ErrNotAKey):
		case err != nil:
			failure = err
		case k.Standing() != guard.Unseen:
			return k, nil
		case unseen.RecordID == "":
			unseen = k
		}
	}
	if failure == nil && unseen.RecordID == "" {
		failure = ErrNotAKey
	}
	return unseen, failure
}

func (d *Desk) scopeNamed(ctx context.Context, name string) (string, error) {
	if d.Directory == nil || name == "" {
		return "", nil
	}
	scope, err := d.Directory.Scope(ctx, Unquote(name))
	if err != nil {
		return "", fmt.Errorf("look up the scope: %w", err)
	}
	return scope, nil
}
