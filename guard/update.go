package guard

import (
	"bytes"
	"context"
	"crypto/rand"
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

func (a adapted) Update(ctx context.Context, request adapter.Request, change func([]byte) []byte) error {
	who, t, refused := a.guard.termsOf(ctx, &request)
	if refused != nil {
		return refused
	}
	if err := a.guard.update(ctx, &who, t, change); err != nil {
		refused = refusal(CodeUnavailable, err)
		refused.RecordID = who.id.String()
		return refused
	}
	return nil
}

// update keeps an adapter's note as the answer of a record that nobody claims, and swaps it until it wins.
func (g *Guard) update(ctx context.Context, who *identity, t terms, change func([]byte) []byte) error {
	id := who.id.String()
	for ctx.Err() == nil {
		s, err := g.records.read(id)
		var held, old []byte
		if s != nil && err == nil {
			held = s.value
			old, err = g.open(who, &s.record)
		}
		if err != nil {
			return err
		}
		note := change(old)
		if bytes.Equal(note, old) {
			return nil
		}
		r := record{phase: phaseAnswered, marks: t.marks, started: time.Now().UnixMilli(), keep: t.retention}
		rand.Read(r.owner[:])
		g.seal(who, &r, note)
		value := r.encode()
		if holds, err := g.records.put(id, held, value, r.ttl()); err != nil || bytes.Equal(holds, value) {
			return err
		}
	}
	return ctx.Err()
}
