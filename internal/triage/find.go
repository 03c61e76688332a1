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
	spaces            = regexp.MustCompile(`\s+`)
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
			return Key{}, fmt.Errorf("look up %q: %w", text, err)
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

// Search finds a key as ByID does, or by a scope and a key with space between them. Either may hold spaces itself.
func (d *Desk) Search(ctx context.Context, text string) (Key, error) {
	k, err := d.ByID(ctx, text)
	if !errors.Is(err, ErrNotAKey) {
		return k, err
	}
	text = strings.TrimSpace(text)
	for _, gap := range spaces.FindAllStringIndex(text, maxSplits) {
		if k, err = d.ByKey(ctx, Unquote(text[:gap[0]]), Unquote(text[gap[1]:])); err != nil || k.Standing() != guard.Unseen {
			break
		}
	}
	return k, err
}

func (d *Desk) scopeNamed(ctx context.Context, name string) (string, error) {
	if d.Directory == nil || name == "" {
		return "", nil
	}
	scope, err := d.Directory.Scope(ctx, Unquote(name))
	if err != nil {
		return "", fmt.Errorf("look up the scope %q: %w", name, err)
	}
	return scope, nil
}
