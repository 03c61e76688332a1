package guard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
)

// selecting is one intent, in the shape that a selection gives it.
func selecting(selection string, reruns bool) guard.Request {
	request := hold(selection)
	request.Intent, request.Shaped, request.Rerun = [32]byte{1}, true, reruns
	return request
}

func TestFailureThatMarkedNoEffectFreesItsKeyOnlyUnderRerun(t *testing.T) {
	for want, request := range map[string]guard.Request{"ran": rerun("a"), keyReuse: hold("a")} {
		simulate(t, func(t *testing.T, first, second instance) {
			a, refused := first.Begin(as("ada"), request)
			require.Nil(t, refused)
			a.Settle(failure("invalid"))
			request.Fingerprint[0]++
			assert.Equal(t, want, second.try(request))
		})
	}
}

func TestRerunThatFailsEarlyDoesNotFreeTheKeyOfAnEarlierEffect(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		first.claim(rerun("a")).Close()
		a, refused := second.Begin(as("ada"), rerun("a"))
		require.Nil(t, refused)
		a.Settle(failure("the database is down"))
		assert.Equal(t, keyReuse, second.try(rerun("b")))
	})
}

func TestPartialAnswerHealsUnderRerunAndOutlastsARerunThatFails(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		first.claim(selecting("id", true)).Settle(guard.Result{Answer: []byte("partial"), Partial: true})
		first.claim(selecting("id", true)).Settle(failure("boom"))
		first.claim(selecting("id", true)).Close()
		assert.Equal(t, "partial", second.try(selecting("id", false)))
		assert.Equal(t, "ran", first.try(selecting("id", true)))
		assert.Equal(t, "answer of a retry", second.try(selecting("id", true)))
	})
}

func TestAnotherShapeRunsAgainAndLeavesTheFirstAnswer(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		a := first.claim(selecting("id", true))
		charge := guard.DownstreamKey(a.Context(), "charge")
		time.Sleep(time.Minute)
		a.Settle(answer("order"))
		for _, i := range []instance{first, second} {
			reshaped := i.claim(selecting("id name", true))
			assert.Equal(t, charge, guard.DownstreamKey(reshaped.Context(), "charge"))
			assert.Equal(t, "order", second.try(selecting("id", true)))
			reshaped.Close()
			assert.Equal(t, "order", second.try(selecting("id", true)))
			assert.Equal(t, keyReuse, i.try(selecting("id name", false)))
		}
		time.Sleep(day - time.Minute)
		assert.Equal(t, keyReuse, first.try(selecting("id name", true)), "its steps may be gone by now")
		require.NoError(t, first.Shutdown(t.Context()))
	})
}
