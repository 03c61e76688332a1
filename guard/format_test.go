package guard_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
)

// The values in this file and in testdata are in users' stores. They must never be edited.

type golden struct {
	name, id string
	ttl      time.Duration
	value    []byte
}

func goldenRecords(t testing.TB, format int) (records []golden) {
	text, err := os.ReadFile(fmt.Sprintf("testdata/format%d.txt", format))
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		var g golden
		var ms int64
		_, err := fmt.Sscanf(line, "%s %s %d %x", &g.name, &g.id, &ms, &g.value)
		require.NoError(t, err)
		g.ttl = time.Duration(ms) * time.Millisecond
		records = append(records, g)
	}
	return records
}

func TestFormat1RecordsKeepTheirMeaning(t *testing.T) {
	want := map[string]string{
		"running": inProgress, "unknown": outcomeUnknown, "unknown-rerun": "ran", "free": "ran", "answered": "order",
		"compressed": strings.Repeat("line", 1000), "oversized": resultUnavailable, "failed": "boom", "failed-rerun": "ran",
	}
	records := goldenRecords(t, 1)
	require.Len(t, records, len(want))
	for _, g := range records {
		simulate(t, func(t *testing.T, i, _ instance) {
			_, err := i.Create(t.Context(), g.id, g.value, g.ttl)
			require.NoError(t, err)
			if g.name != "free" {
				assert.Equal(t, keyReuse, i.try(rerun("b")), g.name)
			}
			assert.Equal(t, want[g.name], i.try(rerun("a")), g.name)
		})
	}
}

func TestFormat1RecordIsJudgedByItsExactFingerprintAndNoRights(t *testing.T) {
	for _, g := range goldenRecords(t, 1) {
		if g.name != "failed-rerun" {
			continue
		}
		simulate(t, func(t *testing.T, i, _ instance) {
			_, err := i.Create(t.Context(), g.id, g.value, g.ttl)
			require.NoError(t, err)
			reframed := rerun("b")
			reframed.Intent = rerun("a").Fingerprint
			for range 2 { // The second time, a rerun that changed nothing has written it back.
				assert.Equal(t, keyReuse, i.try(reframed))
				assert.Equal(t, "boom", i.try(hold("a")))
				a := i.claim(rerun("a"))
				assert.Equal(t, "186bef351097168457666b00f3e195ac-2311a1816208035e2b4a8c4f", guard.DownstreamKey(a.Context(), "charge"))
				guard.NoEffect(a.Context())
				a.Close()
			}
		}, asBuyer)
	}
}

func shaped(fields string, rerun bool) guard.Request {
	request := hold(fields)
	request.Intent, request.Shaped, request.Rerun = [32]byte{1}, true, rerun
	return request
}

func asBuyer(c *guard.Config) { c.Rights = func(context.Context) string { return "buyer" } }

// The first request of each selected "a".
func TestFormat2RecordsKeepTheirMeaning(t *testing.T) {
	want := map[string][2]string{ // for the same request, and for another selection
		"unknown": {outcomeUnknown, keyReuse}, "answered": {"order", keyReuse}, "failed": {"boom", keyReuse}, "rolled-back": {"ran", "ran"},
		"reshapable": {"order", "ran"}, "partial": {"ran", "ran"}, "resolved": {resultUnavailable, keyReuse},
	}
	records := goldenRecords(t, 2)
	require.Len(t, records, len(want))
	for _, g := range records {
		for n, fields := range []string{"a", "b"} {
			simulate(t, func(t *testing.T, i, _ instance) {
				_, err := i.Create(t.Context(), g.id, g.value, g.ttl)
				require.NoError(t, err)
				if shown, _ := i.Admin().Show(g.id); g.name == "resolved" {
					assert.Equal(t, []string{"orderCreate", "ada", "operator", "it shipped"}, []string{shown.Operation, shown.Scope, shown.Verdict.By, shown.Verdict.Reason})
				}
				if request := shaped(fields, true); want[g.name][n] != "ran" {
					assert.Equal(t, want[g.name][n], i.try(request), g.name)
				} else {
					assert.Equal(t, "186bef351097168457666b00f3e195ac-2311a1816208035e2b4a8c4f", guard.DownstreamKey(i.claim(request).Context(), "charge"), g.name)
				}
			}, asBuyer)
		}
	}
}

func TestSectionFromALaterReleaseIsSkippedOnlyIfItsTagAllows(t *testing.T) {
	for section, want := range map[string]string{"z\x02hi": "order", "Z\x02hi": unavailable} {
		simulate(t, func(t *testing.T, first, second instance) {
			a := first.claim(hold("a"))
			a.Settle(answer("order"))
			stored := first.stored(a.RecordID())
			_, err := first.Swap(t.Context(), a.RecordID(), stored, []byte(string(stored)+section), time.Hour)
			require.NoError(t, err)
			assert.Equal(t, want, second.try(hold("a")))
		})
	}
}

func TestFormat1IdsAndDownstreamKeys(t *testing.T) {
	for part, want := range map[string]string{
		"":                "186bef351097168457666b00f3e195ac-2311a1816208035e2b4a8c4f",
		"lines[0].charge": "186bef351097168457666b00f3e195ac-1863baf852670e7743355493",
	} {
		simulate(t, func(t *testing.T, i, _ instance) {
			request := hold("a")
			request.Part = func(context.Context) string { return part }
			assert.Equal(t, want, guard.DownstreamKey(i.claim(request).Context(), "charge"))
			assert.Equal(t, "333984e45159f993fd15596fea31291a", i.claim(guard.Request{Source: "carrier", Key: "key"}).RecordID())
		})
	}
}

// Whatever bytes a record holds, a HOLD request runs only over a free or rolled-back one, and replays only what was sealed for it.
func FuzzRecord(f *testing.F) {
	records := append(goldenRecords(f, 1), goldenRecords(f, 2)...)
	for _, g := range records {
		f.Add(g.value)
	}
	f.Add([]byte{})
	f.Add([]byte("\x01\x02\x00" + strings.Repeat("\xff", 60)))
	f.Fuzz(func(t *testing.T, value []byte) {
		simulate(t, func(t *testing.T, i, _ instance) {
			_, err := i.Create(t.Context(), records[0].id, append([]byte{}, value...), time.Hour)
			require.NoError(t, err)
			if got := i.try(hold("a")); got == "ran" {
				assert.True(t, value[1] == 1 || value[2]&4 != 0)
			} else {
				assert.Contains(t, []string{
					unavailable, keyReuse, inProgress, outcomeUnknown, resultUnavailable, "order", "boom", strings.Repeat("line", 1000),
				}, got)
			}
		})
	})
}
