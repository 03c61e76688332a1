package middleware

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/middleware/internal/canon"
)

// keyedField is a root field that was sent a key.
type keyedField struct {
	mutation *mutation
	field    *ast.Field
	request  adapter.Request
}

// planner finds each root field's key and fingerprint before any field runs,
// so that a document with bad input runs nothing.
type planner struct {
	*guardedSchema
	canon  canon.Operation
	header []string // nil if there is none, or it does not count
	served string   // the field that took the header's key
}

// maxKeyedFields bounds the records that one request can make, and the round trips that it waits for.
const maxKeyedFields = 100

// plan returns the keyed ones of the root fields, or the error that refuses the document.
func (s *guardedSchema) plan(ctx context.Context, oc *graphql.OperationContext, roots []graphql.CollectedField) ([]*keyedField, *gqlerror.Error) {
	p := planner{guardedSchema: s, canon: s.hasher.Operation(oc.Variables), header: keyLines(oc.Headers)}
	// A WebSocket's headers are its connection's, not this operation's.
	if p.header != nil && (s.ignoreHeader || slices.ContainsFunc(oc.Headers["Upgrade"], namesWebSocket)) {
		p.header = nil
	}

	var keyed []*keyedField
	for _, field := range roots {
		planned, refused := p.field(ctx, field)
		if planned != nil && len(keyed) == maxKeyedFields {
			refused = notSupported("A document may have %d fields with idempotency keys; send the others in another", maxKeyedFields)
		}
		if refused != nil {
			s.guard.Refused(ctx, field.Name, refused)
			return nil, presentRefusal(refused, field.Field, false)
		}
		if planned != nil {
			keyed = append(keyed, planned)
		}
	}
	return keyed, nil
}

func namesWebSocket(upgrade string) bool {
	return strings.Contains(strings.ToLower(upgrade), "websocket")
}

// field returns nil for a field that runs without a key.
func (p *planner) field(ctx context.Context, field graphql.CollectedField) (*keyedField, *guard.Error) {
	m := p.mutations[field.Name]
	if m == nil && p.header != nil && !p.allowUnmarked && field.Name != "__typename" {
		return nil, notSupported("%s does not support the Idempotency-Key header, so it would run again on a retry", field.Name)
	}
	if m == nil || !m.Keyed || m.By != nil && p.carries(field.Field, m.By) {
		return nil, nil
	}
	key, refused := p.key(field.Field, m.Key)
	switch {
	case refused != nil:
		return nil, refused
	case key == "" && m.Required:
		return nil, &guard.Error{Code: guard.CodeKeyRequired, Message: fmt.Sprintf(
			"%s needs an idempotency key in %s: a unique value, such as a UUID, that is the same for each retry.", m.name, strings.Join(m.Key, "."))}
	case key == "":
		p.guard.Keyless(ctx, m.name)
		return nil, nil
	}
	sums, err := p.canon.Sum(field.Field, field.Selections, m.ignored)
	if err != nil {
		return nil, notSupported("%s cannot take an idempotency key here: %v", field.Name, err)
	}
	if m.namespace {
		sums.Intent = sums.Exact
	}
	return &keyedField{mutation: m, field: field.Field, request: adapter.Request{
		Key: key, Fingerprint: sums.Exact, Intent: sums.Intent, Shaped: true,
		Operation: m.name, Retention: m.Retention, Rerun: m.Rerun, Wait: p.wait, Part: p.part, Reads: p.reads,
	}}, nil
}

// key returns the field's key, or "" if it has none.
func (p *planner) key(field *ast.Field, path []string) (string, *guard.Error) {
	switch key := p.input(field, path).(type) {
	case string:
		return key, checkKey(key)
	case nil:
	default: // Validation lets a JSON number through as a String.
		return "", invalidKey("The key in " + strings.Join(path, ".") + " must be a string. Send it in quotes.")
	}
	if p.header == nil {
		return "", nil
	}
	if p.served != "" {
		return "", notSupported("One Idempotency-Key header cannot serve both %s and %s; give each a key of its own", p.served, field.Alias)
	}
	p.served = field.Alias
	return headerKey(p.header)
}

// carries reports whether the call has an identifier at path. A blank one identifies nothing.
func (p *planner) carries(field *ast.Field, path []string) bool {
	value := p.input(field, path)
	text, isText := value.(string)
	return value != nil && (!isText || strings.TrimSpace(text) != "")
}

// input returns what the call sends at a path into its arguments, or nil.
func (p *planner) input(field *ast.Field, path []string) any {
	argument := field.Arguments.ForName(path[0])
	if argument == nil {
		return nil
	}
	value, _ := p.canon.Value(argument.Value)
	for _, name := range path[1:] {
		members, _ := value.(map[string]any)
		value = members[name]
	}
	return value
}

func notSupported(format string, args ...any) *guard.Error {
	return &guard.Error{Code: guard.CodeNotSupported, Message: fmt.Sprintf(format, args...) + ". Nothing ran."}
}

// presentRefusal builds the client's error. It never goes through the application's presenter, which might mask it.
// A field that was skipped is worth a retry if the one that was refused is.
func presentRefusal(refused *guard.Error, field *ast.Field, skipped bool) *gqlerror.Error {
	err := &gqlerror.Error{
		Message:    refused.Message,
		Path:       ast.Path{ast.PathName(field.Alias)},
		Extensions: map[string]any{"code": string(refused.Code), "retryable": refused.Retryable()},
	}
	if skipped {
		err.Extensions["code"] = string(codeSkipped)
	}
	if field.Position != nil {
		err.Locations = []gqlerror.Location{{Line: field.Position.Line, Column: field.Position.Column}}
	}
	if refused.RecordID != "" {
		err.Extensions["recordId"] = refused.RecordID
	}
	if refused.State != "" {
		err.Extensions["state"] = string(refused.State)
	}
	if !refused.ServerTime.IsZero() {
		err.Extensions["serverTime"], err.Extensions["remembersFrom"] = instant(refused.ServerTime), instant(refused.RemembersFrom)
		err.Extensions["keyEnding"] = refused.KeyEnding
	}
	if refused.Differs != "" {
		err.Extensions["differs"] = string(refused.Differs)
	}
	return err
}
