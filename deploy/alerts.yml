# Prometheus rules for the metrics of package otelguard. docs/operating.md says what to do about each.
# Check them with: promtool test rules deploy/alerts_test.yml
groups:
  - name: gqlonce
    rules:
      # The second half catches what a new process counted before its first scrape, as happens after a crash.
      - record: kind:incidents:recent15m
        expr: |
          sum by (job, kind) (
            increase(gqlonce_incidents_total[15m]) > 0
            or (gqlonce_incidents_total > 0 unless last_over_time(gqlonce_incidents_total[1d] offset 15m))
          )

      - alert: GqlonceStoreUnavailable
        expr: sum by (job) (rate(gqlonce_incidents_total{kind="unavailable"}[2m])) > 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: Keyed calls are being refused, because their records cannot be read or written.

      - alert: GqlonceStoreLost
        expr: kind:incidents:recent15m{kind="store_lost"}
        labels: { severity: page }
        annotations:
          summary: "The store has lost records. Keys without a date are refused until you run: gqlonce keys accept-loss"

      - alert: GqlonceWritesPending
        expr: gqlonce_pending_writes > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $value }} writes exist only in the memory of {{ $labels.instance }}. Do not restart it; restore the store."

      # Every instance reports the count of the whole store, so these take the largest and not the sum.
      - alert: GqlonceKeysUnknown
        expr: max by (job) (gqlonce_unknown_keys{policy="hold"}) > 0
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: "Keys that began, left no answer and wait for an operator: {{ $value }}. Run: gqlonce console"

      - alert: GqlonceKeysNotRetried
        expr: max by (job) (gqlonce_unknown_keys{policy="rerun"}) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "Interrupted keys that no retry has finished: {{ $value }}. Run: gqlonce console"

      # The second half finds an application that has an Observer and never called WatchKeys.
      - alert: GqlonceKeysNotCounted
        expr: |
          min by (job) (gqlonce_census_age_seconds) > 300
          or (count by (job) (gqlonce_pending_writes) unless count by (job) (gqlonce_census_age_seconds))
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Unknown keys are not being counted, so a crash could go unseen. Call otelguard.WatchKeys, or read its warning in the logs.

      - alert: GqlonceDeadLetters
        expr: max by (job) (gqlonce_queue_dead_letters) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Inbound events that were given up on: {{ $value }}. Mend the cause, and redrive them."

      - alert: GqlonceQueueBacklog
        expr: max by (job) (gqlonce_queue_depth) > 1000
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Over 1,000 inbound events have been waiting for a quarter of an hour. Check that workers are running.

      - alert: GqlonceOutcomeUnknown
        expr: kind:incidents:recent15m{kind=~"no_answer|outcome_unknown"}
        labels: { severity: ticket }
        annotations:
          summary: "Work began and left no answer. Run: gqlonce keys list --state unknown"

      - alert: GqlonceAnswerNotRecorded
        expr: kind:incidents:recent15m{kind=~"lease_lost|write_dropped"}
        labels: { severity: ticket }
        annotations:
          summary: "An attempt could not record how it ended. Search the logs for {{ $labels.kind }}."

      - alert: GqlonceStoreSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(gqlonce_store_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One keyed call in a hundred spends over 250 ms in the store. A store call fails at 2 s.

      - alert: GqlonceKeysReused
        expr: |
          sum by (job, operation) (rate(gqlonce_calls_total{code="IDEMPOTENCY_KEY_REUSE"}[15m]))
          / sum by (job, operation) (rate(gqlonce_calls_total[15m])) > 0.05
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "Over 5% of keyed calls to {{ $labels.operation }} reuse a key for a different request."
