package wire_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/client/internal/wire"
)

func TestAResultThatWasNotKeptIsJudgedByItsState(t *testing.T) {
	for state, want := range map[string]wire.Reading{"": wire.Succeeded, "completed": wire.Succeeded, "failed": wire.Failed} {
		members := fmt.Sprintf(`{"code":"IDEMPOTENCY_RESULT_UNAVAILABLE","state":%q}`, state)
		for body, status := range map[string]int{
			members:                     409,
			`{"error":` + members + `}`: 409,
			`{"errors":[{"path":["pay"],"extensions":` + members + `}]}`: 200,
		} {
			assert.Equal(t, want, wire.Judge(status, nil, []byte(body)), body)
		}
	}
}

func TestSkippedFieldsLeaveARefusalAsItIsButAreNoSuccess(t *testing.T) {
	for code, want := range map[string]wire.Reading{
		"IN_PROGRESS": wire.Unsettled, "UNAVAILABLE": wire.Busy, "OUTCOME_UNKNOWN": wire.Lost,
		"KEY_REUSE": wire.Refused, "NO_CALLER": wire.Barred, "RESULT_UNAVAILABLE": wire.Failed,
	} {
		body := fmt.Sprintf(`{"errors":[
			{"path":["a"],"extensions":{"code":"IDEMPOTENCY_%s","retryable":%[2]t,"state":"completed"}},
			{"path":["b"],"extensions":{"code":"IDEMPOTENCY_SKIPPED","retryable":%[2]t}}]}`,
			code, code == "IN_PROGRESS" || code == "UNAVAILABLE")
		assert.Equal(t, want, wire.Judge(200, nil, []byte(body)), code)
	}
}

func TestOnlyAFreshConflictThatAsksForAWaitIsInProgress(t *testing.T) {
	wait := http.Header{"Retry-After": {"1"}}
	assert.Equal(t, wire.Unsettled, wire.Judge(409, wait, nil))
	assert.Equal(t, wire.Unsettled, wire.Judge(409, wait, []byte(`{"error":{"code":"request_in_flight"}}`)))
	assert.Equal(t, wire.Refused, wire.Judge(409, wait, []byte(`{"error":{"code":"E01005"}}`)))
	assert.Equal(t, wire.Failed, wire.Judge(409, nil, nil))
	assert.Equal(t, wire.Failed, wire.Judge(409, http.Header{"Retry-After": {"1"}, "Idempotency-Replay": {"true"}}, nil))
}
