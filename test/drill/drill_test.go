package drill

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

var (
	setups = flag.String("setup", "strict,steps,losses", "the set-ups to run, with commas between")
	seed   = flag.Uint64("seed", 1, "fixes the faults and the work")
	keys   = flag.Int("keys", 1000, "the least number of keys")
	faults = flag.Int("faults", 0, "the number of faults; the default is just enough to have every kind")
	rate   = flag.Int("rate", 100, "the most new keys in a second")
)

func TestMain(m *testing.M) {
	ServeIfAsked()
	os.Exit(m.Run())
}

func configure(t *testing.T, setup string) Config {
	i := slices.IndexFunc(Setups, func(s Setup) bool { return s.Name == setup })
	require.NotEqual(t, -1, i, "there is no set-up %q", setup)
	return Config{Setup: Setups[i], Seed: *seed, Keys: *keys, Faults: cmp.Or(*faults, len(newDeck(Setups[i]))), Rate: *rate}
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
			for _, v := range []Violation{EffectTwice, CrossedScopes, RefusalRan, RollingUnknown, WrongReply, LeftOpen} {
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
		for _, phase := range report.Config.Setup.phases() {
			assert.Positive(t, report.Hits[p.kind.name].Working[phase], "%s missed the phase %q", p.kind.name, phase)
		}
	}
	assert.Positive(t, report.Replays)
	assert.Positive(t, report.Refusals[guard.CodeInProgress])
	assert.Positive(t, report.Refusals[guard.CodeUnavailable])
	if !report.Config.Setup.losses {
		assert.Positive(t, report.Reruns)
	}
	switch setup, orders := report.Config.Setup, report.Orders; {
	case setup.dated():
		assert.Positive(t, report.Losses.Rekeyed)
		assert.Positive(t, report.Losses.Stopped)
		if setup.Safe {
			assert.Positive(t, report.Losses.StoppedFast)
		}
	case setup.orders:
		assert.Equal(t, report.Keys, orders.Records)
		assert.Positive(t, orders.LostCommits)
		assert.Positive(t, orders.Overtaken)
		assert.Positive(t, orders.Orphans)
		assert.Positive(t, orders.Unbooked)
	case !setup.plain && !setup.losses:
		assert.Positive(t, report.UnknownKeys)
	}
}

func TestSetUpsThatLoseKeysStartOnlyByTheOverride(t *testing.T) {
	for _, setup := range Setups {
		if setup.plain || setup.orders || setup.losses { // One has no store, and the others sync every write.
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
	assert.Positive(t, runOne(t, configure(t, "plain"), kill).Violations[StartedTwice])
}

func TestOrdersWithoutStepsAreCaughtRepeatingEffects(t *testing.T) {
	t.Parallel()
	report := runOne(t, configure(t, "no-steps"), kill)
	assert.Positive(t, report.Violations[RowTwice])
	assert.Positive(t, report.Violations[ParcelTwice])
	assert.Positive(t, report.Violations[WrongAnswer])
	assert.Zero(t, report.Violations[EffectTwice], "a downstream key needs no step")
}

func TestUndatedKeysAreCaughtRunningAgainAfterALoss(t *testing.T) {
	t.Parallel()
	assert.Positive(t, runOne(t, configure(t, "losses-undated"), flush).Violations[StartedTwice])
}

func TestClocksFasterThanTheMarginAreCaughtRunningAgainAfterALoss(t *testing.T) {
	t.Parallel()
	assert.Positive(t, runOne(t, configure(t, "losses-fast-clocks"), flush).Violations[StartedTwice])
}

func TestStrictSetUpIsCaughtReportingALossThatItWasNotDealt(t *testing.T) {
	t.Parallel()
	config, secret := configure(t, "strict"), *flush
	secret.loses, config.Setup.faults = false, []*faultKind{&secret}
	assert.Positive(t, runOne(t, config, &secret).Violations[FalseLoss])
}

// runOne makes a single fault.
func runOne(t *testing.T, config Config, kind *faultKind) *Report {
	config.Seed, config.Keys, config.Faults = 1, 100, 1
	for deal(config)[0].kind != kind {
		config.Seed++
	}
	return Run(t, config)
}
