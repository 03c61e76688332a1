// Package upgrade_test shows that today's code can take over from the released code, and run beside it.
package upgrade_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/app"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

// entry is one of the application's ways in.
type entry struct {
	name    string
	request func(job string) rig.Request
	// These say whether a retry runs again after a crash, and after the processor's error.
	rerunsCrash, rerunsFailure bool
}

func document(format string) func(string) rig.Request {
	return func(job string) rig.Request { return rig.Document(fmt.Sprintf(format, job)) }
}

func route(name string) func(string) rig.Request {
	return func(job string) rig.Request { return rig.Route(name, job) }
}

var entries = []entry{
	{"hold", document(`mutation { hold(job: %q, idempotencyKey: %[1]q) { text } }`), false, false},
	{"rerun", document(`mutation { rerun(job: %q, idempotencyKey: %[1]q) { text } }`), true, true},
	// A child's error is part of a namespace's answer.
	{"namespace", document(`mutation { billing(idempotencyKey: %q) { charge(job: %[1]q) { text } } }`), true, false},
	{"route-hold", route("hold"), false, false},
	{"route-rerun", route("rerun"), true, true},
}

// succeed replies with a text that no second run would repeat.
func succeed(context.Context, string) ([]byte, error) { return []byte("<é> " + rand.Text()), nil }

func TestApplicationUpgrades(t *testing.T) {
	released, today := rig.BuildApp(t, rig.Released(t)), rig.BuildApp(t, rig.Today)
	for name, start := range map[string]func(*testing.T) string{
		"Redis":      func(t *testing.T) string { return rig.Redis(t).URL() },
		"PostgreSQL": func(t *testing.T) string { return testserver.Postgres(t) },
	} {
		t.Run(name, func(t *testing.T) {
			store := start(t)
			t.Run("released records are honoured", func(t *testing.T) { takeOver(t, store, released, today) })
			t.Run("no key runs twice beside released instances", func(t *testing.T) { runTogether(t, store, released, today) })
		})
	}
}

func takeOver(t *testing.T, store, released, today string) {
	ctx, hanging := t.Context(), make(chan struct{}, len(entries))
	before := rig.NewProcessor(t, func(ctx context.Context, job string) ([]byte, error) {
		switch {
		case strings.HasSuffix(job, "-failed"):
			return nil, errors.New("declined " + rand.Text())
		case strings.HasSuffix(job, "-killed"):
			hanging <- struct{}{}
			<-ctx.Done()
		}
		return succeed(ctx, job)
	})
	old := rig.StartApp(t, released, app.Config{Store: store, Processor: before.URL, Lease: time.Second})
	first := map[string]rig.Reply{}
	for _, e := range entries {
		for job, want := range map[string]string{e.name + "-answered": "é", e.name + "-failed": "declined"} {
			first[job] = old.Send(ctx, e.request(job))
			require.Contains(t, first[job].Body, want)
		}
		go old.Send(ctx, e.request(e.name+"-killed"))
		<-hanging
	}
	old.Kill()

	after := rig.NewProcessor(t, succeed)
	current := rig.StartApp(t, today, app.Config{Store: store, Processor: after.URL})
	for _, e := range entries {
		replays := func(t *testing.T, job string) {
			require.Equal(t, replayOf(first[job]), withoutNote(current.Retry(ctx, e.request(job))))
			require.Empty(t, after.Runs(job))
		}
		finishes := func(t *testing.T, job string) {
			reply := current.Retry(ctx, e.request(job))
			require.Contains(t, reply.Body, "é")
			require.Equal(t, replayOf(reply), withoutNote(current.Retry(ctx, e.request(job))))
			require.Len(t, after.Runs(job), 1)
			require.Equal(t, before.Runs(job), after.Runs(job), "the downstream keys")
		}
		t.Run(e.name+"/answered", func(t *testing.T) { replays(t, e.name+"-answered") })
		t.Run(e.name+"/failed", func(t *testing.T) {
			if e.rerunsFailure {
				finishes(t, e.name+"-failed")
			} else {
				replays(t, e.name+"-failed")
			}
		})
		t.Run(e.name+"/killed", func(t *testing.T) {
			if job := e.name + "-killed"; e.rerunsCrash {
				finishes(t, job)
			} else {
				require.Equal(t, guard.CodeOutcomeUnknown, current.Retry(ctx, e.request(job)).Code)
				require.Empty(t, after.Runs(job))
			}
		})
	}
}

func runTogether(t *testing.T, store, released, today string) {
	const keysPerEntry, copiesPerInstance = 40, 4
	processor := rig.NewProcessor(t, succeed)
	config := app.Config{Store: store, Processor: processor.URL}
	var instances []*rig.Instance // The even ones are released.
	for _, binary := range []string{released, today, released, today} {
		instances = append(instances, rig.StartApp(t, binary, config))
	}

	var wins [2]int
	for n := range keysPerEntry * len(entries) {
		e, job := entries[n%len(entries)], fmt.Sprint("shared-", n)
		replies := make([]rig.Reply, copiesPerInstance*len(instances))
		var all sync.WaitGroup
		for i := range replies {
			i = (i + n) % len(replies) // Each instance has its turn to be asked first.
			all.Go(func() { replies[i] = instances[i%len(instances)].Send(t.Context(), e.request(job)) })
		}
		all.Wait()

		answer := withoutNote(instances[1].Retry(t.Context(), e.request(job)))
		require.Len(t, processor.Runs(job), 1, job)
		require.Contains(t, answer.Body, "é")
		for i, reply := range replies {
			// The released code cannot read today's records, and refuses their keys.
			if reply.Code == guard.CodeInProgress || reply.Code == guard.CodeUnavailable && i%2 == 0 {
				continue
			}
			require.Equal(t, answer, replayOf(withoutNote(reply)))
			if !reply.Replayed {
				wins[i%2]++
			}
		}
	}
	t.Logf("released instances ran %d keys, and today's ran %d", wins[0], wins[1])
	assert.NotContains(t, wins, 0, "each version must have won some of the races")
}

func replayOf(first rig.Reply) rig.Reply {
	first.Replayed = true
	return first
}

// withoutNote removes the extension that ends a GraphQL replay, which leaves the first response's bytes.
func withoutNote(reply rig.Reply) rig.Reply {
	if body, _, found := strings.Cut(reply.Body, `,"extensions":{"idempotency":`); found {
		reply.Body = body + "}"
	}
	return reply
}
