package drill

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

var (
	held      = request{"north", 0}
	rerunning = request{"north", 1}
)

func second(n float64) time.Time {
	return time.Unix(1000, 0).Add(time.Duration(n * float64(time.Second)))
}

// told adds an attempt, on server 1, that ran nothing.
func (e *evidence) told(req request, at float64, r reply) *attempt {
	a := &attempt{request: req, id: len(e.attempts), server: 1, reply: r}
	a.sent, a.received, a.lastNote, a.returned = second(at), second(at), second(at+0.1), second(at+0.1)
	e.attempts = append(e.attempts, a)
	return a
}

// ran adds an attempt, on server 0, that did the work and told its client.
func (e *evidence) ran(req request, at float64, ending app.Ending) *attempt {
	a := e.told(req, at, reply{})
	a.server, a.starts, a.started, a.finished, a.ending = 0, 1, second(at+0.01), second(at+0.09), ending
	if ending != app.NoEffect {
		a.downstreamKey = "charge-" + req.scope
	}
	a.reply.text = a.text()
	return a
}

func (e *evidence) struck(kind *faultKind, server int, at float64) {
	e.faults = append(e.faults, fault{kind, server, second(at), second(at + 0.01)})
}

// unknownAfter has work at second 10 leave no answer, around one fault.
func unknownAfter(kind *faultKind, server int, at, retryAt float64) func(*evidence) {
	return func(e *evidence) {
		e.ran(held, 10, app.Answered).reply = reply{}
		e.struck(kind, server, at)
		e.told(held, retryAt, reply{code: guard.CodeOutcomeUnknown})
	}
}

func TestEachCheckFindsItsViolationAndNoOther(t *testing.T) {
	unexplained := []Violation{UnexplainedUnknown}
	for name, c := range map[string]struct {
		happen func(*evidence)
		want   []Violation
	}{
		"a replay": {func(e *evidence) { e.told(held, 1, e.ran(held, 0, app.Failed).reply) }, nil},
		"a start after NoEffect": {func(e *evidence) {
			e.ran(held, 0, app.NoEffect)
			e.ran(held, 1, app.Answered)
		}, nil},
		"a start beside NoEffect": {func(e *evidence) {
			e.ran(held, 0, app.NoEffect)
			e.ran(held, 0.02, app.Answered)
		}, []Violation{StartedTwice}},
		"a second start after a kill": {func(e *evidence) {
			e.ran(held, 0, app.Answered).reply = reply{}
			e.struck(kill, 0, 0.05)
			e.ran(held, 5, app.Answered)
		}, []Violation{StartedTwice}},
		"two answers": {func(e *evidence) {
			e.ran(held, 0, app.Answered)
			e.ran(held, 1, app.Answered)
		}, []Violation{StartedTwice, AnswersDiffer}},
		"a rerun after a kill": {func(e *evidence) {
			e.ran(rerunning, 0, app.Answered)
			e.struck(kill, 0, 0.05)
			e.ran(rerunning, 5, app.Answered)
		}, nil},
		"a rerun after an answer": {func(e *evidence) {
			e.ran(rerunning, 0, app.Answered)
			e.ran(rerunning, 5, app.Answered)
		}, []Violation{NeedlessRerun}},
		"a rerun with another downstream key": {func(e *evidence) {
			e.ran(rerunning, 0, app.Failed).downstreamKey = "other"
			e.ran(rerunning, 1, app.Answered)
		}, []Violation{EffectTwice}},
		"another scope's answer": {func(e *evidence) {
			e.told(request{"south", held.key}, 1, e.ran(held, 0, app.Answered).reply)
		}, []Violation{CrossedScopes, WrongReply}},
		"another scope's downstream key": {func(e *evidence) {
			e.ran(request{"south", held.key}, 0, app.Answered).downstreamKey = e.ran(held, 1, app.Answered).downstreamKey
		}, []Violation{CrossedScopes}},
		"UNAVAILABLE after a start": {func(e *evidence) {
			a := e.ran(held, 0, app.Answered)
			e.told(held, 1, a.reply)
			a.reply = reply{code: guard.CodeUnavailable}
		}, []Violation{RefusalRan}},
		"unknown after the owner's death":         {unknownAfter(kill, 0, 10.05, 20), nil},
		"unknown after a failover":                {unknownAfter(failOver, everyServer, 10.05, 20), nil},
		"unknown after another server's death":    {unknownAfter(kill, 2, 10.05, 20), unexplained},
		"unknown after a death before the claim":  {unknownAfter(kill, 0, 9, 20), unexplained},
		"unknown after a death after the answer":  {unknownAfter(kill, 0, 11, 20), unexplained},
		"unknown before the lease can have ended": {unknownAfter(kill, 0, 10.05, 11), unexplained},
		"unknown after a hang-up":                 {unknownAfter(hangUp, 0, 10.05, 20), unexplained},
		"unknown after a twin's death": {func(e *evidence) {
			e.told(held, 10, reply{})
			unknownAfter(kill, 1, 10.05, 20)(e)
		}, unexplained},
		"unknown in a rolling restart": {func(e *evidence) {
			e.rolling = second(0)
			unknownAfter(terminate, 0, 10.05, 20)(e)
		}, []Violation{UnexplainedUnknown, RollingUnknown}},
		"an answer that nothing gave": {func(e *evidence) { e.told(held, 0, reply{text: "answered north 0 7"}) }, []Violation{WrongReply}},
		"a wrong refusal":             {func(e *evidence) { e.told(held, 0, reply{code: guard.CodeKeyReuse}) }, []Violation{WrongReply}},
		"a key that stays busy":       {func(e *evidence) { e.told(held, 0, reply{code: guard.CodeInProgress}) }, []Violation{WrongReply}},
		"cancelled work":              {func(e *evidence) { e.ran(held, 0, app.Cancelled) }, []Violation{WrongReply}},
	} {
		t.Run(name, func(t *testing.T) {
			e := &evidence{rolling: second(100)}
			c.happen(e)
			assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(newReport(Config{}, e, 0).Violations)))
		})
	}
}
