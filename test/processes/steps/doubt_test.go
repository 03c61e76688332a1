package steps_test

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

// keys runs one of the operator's commands on the key, and returns what it printed.
func (s *shop) keys(gqlonce string, args ...string) string {
	s.t.Helper()
	cmd := exec.Command(gqlonce, append(append([]string{"keys"}, args...), "--scope", "buyer", "--key", "k")...)
	cmd.Dir, cmd.Env = s.t.TempDir(), []string{"REDIS_URL=" + s.records}
	out, err := cmd.CombinedOutput()
	if _, code, asked := strings.Cut(string(out), "--confirm "); asked && len(args) == 1 {
		return s.keys(gqlonce, args[0], "--confirm", strings.TrimSpace(code))
	}
	require.NoError(s.t, err, "%s", out)
	return string(out)
}

func TestStepInDoubtIsUnknownUntilEachReleaseLetsItRunOnce(t *testing.T) {
	run := shops(t)
	gqlonce := rig.BuildStorefront(t, rig.Today)
	for name, status := range map[string]int{"GraphQL": http.StatusOK, "HTTP": http.StatusConflict} {
		run(name, func(t *testing.T, s *shop) {
			request := adapters[name].sms
			// The application masks every error, and its handler answers each with a 500.
			requireUnknown := func() {
				t.Helper()
				for range 2 {
					reply := s.send(request)
					require.Equal(t, guard.CodeOutcomeUnknown, reply.Code, reply.Body)
					require.Equal(t, status, reply.Status)
					require.NotContains(t, reply.Body, "internal error")
				}
				require.Empty(t, s.effects("sms"))
			}

			require.Error(t, killedAt("sms", before)(s, request).Err)
			s.start()
			requireUnknown()
			inDoubt := `SELECT name FROM gqlonce_steps WHERE record = 'ID' AND result IS NULL`
			require.Equal(t, []string{"sms"}, s.query(strings.Replace(inDoubt, "ID", guard.RecordID("buyer", "k"), 1)))

			s.keys(gqlonce, "release")
			s.next("sms", loseRequest)
			requireFailure(t, s.send(request))
			requireUnknown() // That release is used up.

			s.keys(gqlonce, "release")
			require.Contains(t, s.send(request).Body, `"sms-1"`)
			require.True(t, s.send(request).Replayed)
			require.Len(t, s.effects("sms"), 1)
		})
	}
}

func TestErrorLeavesAStepInDoubtUnlessItHadNoEffect(t *testing.T) {
	run := shops(t)
	for name, adapter := range adapters {
		run(name+"/the reply is lost", func(t *testing.T, s *shop) {
			s.next("sms", loseReply)
			requireFailure(t, s.send(adapter.sms))
			require.Equal(t, guard.CodeOutcomeUnknown, s.send(adapter.sms).Code)
			require.Len(t, s.effects("sms"), 1)
		})
		run(name+"/the gateway refuses", func(t *testing.T, s *shop) {
			s.next("sms", refuse)
			requireFailure(t, s.send(adapter.sms))
			require.Contains(t, s.send(adapter.sms).Body, `"sms-1"`)
		})
	}
}
