// Package deploy_test checks the alert rules and the dashboard with Prometheus's own promtool.
package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func promtool(t *testing.T, args ...string) {
	testserver.SkipIfShort(t)
	path, err := exec.LookPath("promtool")
	if err != nil {
		path, err = exec.LookPath("../.tools/promtool/promtool")
	}
	require.NoError(t, err, "promtool is not on the PATH: scripts/test installs it on Debian")
	out, err := exec.CommandContext(t.Context(), path, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func read(t *testing.T, file string) []byte {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return text
}

func TestEveryAlertFiresUnderPromtoolAndIsInTheRunbook(t *testing.T) {
	var rules struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	var tests struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Firing    []struct{} `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	require.NoError(t, yaml.Unmarshal(read(t, "alerts.yml"), &rules))
	require.NoError(t, yaml.Unmarshal(read(t, "alerts_test.yml"), &tests))
	firing := map[string]int{}
	for _, test := range tests.Tests {
		for _, check := range test.Checks {
			firing[check.Alertname] += len(check.Firing)
		}
	}
	runbook := string(read(t, "../docs/operating.md"))
	require.NotEmpty(t, rules.Groups[0].Rules)
	for _, rule := range rules.Groups[0].Rules {
		if rule.Alert != "" {
			assert.Positive(t, firing[rule.Alert], "no test makes %s fire", rule.Alert)
			assert.Contains(t, runbook, "| `"+rule.Alert+"` |")
		}
	}
	promtool(t, "test", "rules", "alerts_test.yml")
}

func TestEveryQueryOfTheDashboardIsPromQL(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(read(t, "grafana.json"), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			rules += "  - record: panel\n    expr: |\n      " + strings.ReplaceAll(target.Expr, "$__rate_interval", "5m") + "\n"
		}
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
	promtool(t, "check", "rules", "--lint=none", file)
}
