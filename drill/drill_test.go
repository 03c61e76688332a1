package drill

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/drill/internal/app"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

var (
	setups = flag.String("setup", "strict", "the set-ups to run, with commas between")
	seed   = flag.Uint64("seed", 1, "fixes the faults and the work")
	keys   = flag.Int("keys", 1000, "the least number of keys")
	faults = flag.Int("faults", 15, "the number of faults; 15 has every kind")
	rate   = flag.Int("rate", 100, "the most new keys in a second")
)

func TestMain(m *testing.M) {
	ServeIfAsked()
	os.Exit(m.Run())
}

func configure(t *testing.T, setup string) Config {
	i := slices.IndexFunc(Setups, func(s Setup) bool { return s.Name == setup })
	require.NotEqual(t, -1, i, "there is no set-up %q", setup)
	return Config{Setup: Setups[i], Seed: *seed, Keys: *keys, Faults: *faults, Rate: *rate}
}

func TestGuaranteeSurvivesFaults(t *testing.T) {
	t.Parallel()
	var reports []*Report
	for setup := range strings.SplitSeq(*setups, ",") {
		t.Run(setup, func(t *testing.T) {
			report := Run(t, configure(t, setup))
			reports = append(reports, report)
			assertExercised(t, report)
			if report.Config.Setup.Safe {
				assert.Empty(t, report.Violations, strings.Join(report.Stories, "\n"))
				return
			}
			// These hold even if Redis forgets everything.
			for _, v := range []Violation{EffectTwice, CrossedScopes, RefusalRan, RollingUnknown, WrongReply} {
				assert.Zero(t, report.Violations[v], "%s\n%s", v, strings.Join(report.Stories, "\n"))
			}
		})
	}
	fmt.Println(Tables(reports))
}

// assertExercised fails a run that would have passed for want of trouble.
func assertExercised(t *testing.T, report *Report) {
	assert.GreaterOrEqual(t, report.Keys, report.Config.Keys)
	assert.Equal(t, report.Config.Faults+serverCount, report.Faults)
	for _, p := range deal(report.Config) {
		require.Contains(t, report.Hits, p.kind.name)
		assert.NotContains(t, report.Hits[p.kind.name].Working, 0, "%s missed a phase of the work", p.kind.name)
	}
	assert.Positive(t, report.Replays)
	assert.Positive(t, report.Reruns)
	assert.Positive(t, report.Refusals[guard.CodeInProgress])
	assert.Positive(t, report.Refusals[guard.CodeUnavailable])
	if !report.Config.Setup.plain {
		assert.Positive(t, report.UnknownKeys)
	}
}

func TestSetUpsThatLoseKeysStartOnlyByTheOverride(t *testing.T) {
	for _, setup := range Setups {
		if setup.plain { // It has no store.
			continue
		}
		t.Run(setup.Name, func(t *testing.T) {
			client, config := startRedis(t, setup).primary.admin, app.Config{WithoutReplicaWait: setup.withoutReplicaWait}
			_, err := app.OpenStore(t.Context(), config, client)
			if !setup.Safe {
				require.ErrorIs(t, err, redisstore.ErrForgets)
				config.AllowDataLoss = true
				_, err = app.OpenStore(t.Context(), config, client)
			}
			require.NoError(t, err)
		})
	}
}

func TestPlainGuardIsCaughtRunningWorkTwice(t *testing.T) {
	t.Parallel()
	config := configure(t, "plain")
	config.Seed, config.Keys, config.Faults = 1, 100, 1
	for deal(config)[0].kind != kill {
		config.Seed++
	}
	report := Run(t, config)
	assert.Positive(t, report.Violations[StartedTwice])
}
