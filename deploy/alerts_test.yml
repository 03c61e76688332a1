rule_files: [alerts.yml]
tests:
  - name: an incident before a new process's first scrape alerts, and then clears
    interval: 1m
    input_series:
      - { series: 'gqlonce_incidents_total{job="api", kind="outcome_unknown"}', values: 1x40 }
      - { series: 'gqlonce_incidents_total{job="api", kind="no_answer"}', values: 0x40 }
    alert_rule_test:
      - eval_time: 2m
        alertname: GqlonceOutcomeUnknown
        exp_alerts:
          - exp_labels: { job: api, kind: outcome_unknown, severity: ticket }
            exp_annotations: { summary: "Work began and left no answer. Run: gqlonce keys list --state unknown" }
      - { eval_time: 20m, alertname: GqlonceOutcomeUnknown }

  - name: the first incident of an old process alerts
    interval: 1m
    input_series:
      - { series: 'gqlonce_incidents_total{job="api", kind="lease_lost"}', values: 0x30 1x10 }
    alert_rule_test:
      - { eval_time: 29m, alertname: GqlonceAnswerNotRecorded }
      - eval_time: 33m
        alertname: GqlonceAnswerNotRecorded
        exp_alerts:
          - exp_labels: { job: api, kind: lease_lost, severity: ticket }
            exp_annotations: { summary: An attempt could not record how it ended. Search the logs for lease_lost. }

  - name: an outage pages, and a short failover does not
    interval: 15s
    input_series:
      - { series: 'gqlonce_incidents_total{job="down", kind="unavailable"}', values: 0+5x40 }
      - { series: 'gqlonce_incidents_total{job="failover", kind="unavailable"}', values: 0 20 40x38 }
    alert_rule_test:
      - eval_time: 4m
        alertname: GqlonceStoreUnavailable
        exp_alerts:
          - exp_labels: { job: down, severity: page }
            exp_annotations: { summary: "Keyed calls are being refused, because their records cannot be read or written." }

  - name: a loss pages at once
    interval: 1m
    input_series:
      - { series: 'gqlonce_incidents_total{job="api", kind="store_lost"}', values: 0x30 1x10 }
    alert_rule_test:
      - { eval_time: 29m, alertname: GqlonceStoreLost }
      - eval_time: 32m
        alertname: GqlonceStoreLost
        exp_alerts:
          - exp_labels: { job: api, kind: store_lost, severity: page }
            exp_annotations: { summary: "The store has lost records. Keys without a date are refused until you run: gqlonce keys accept-loss" }

  - name: a held key alerts once for all instances, until it is decided
    interval: 1m
    input_series:
      - { series: 'gqlonce_unknown_keys{job="api", instance="a", policy="hold"}', values: 0x4 2x9 0x5 }
      - { series: 'gqlonce_unknown_keys{job="api", instance="b", policy="hold"}', values: 0x4 2x9 0x5 }
      - { series: 'gqlonce_unknown_keys{job="api", instance="a", policy="rerun"}', values: 7x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: GqlonceKeysUnknown }
      - { eval_time: 16m, alertname: GqlonceKeysUnknown }
      - eval_time: 6m
        alertname: GqlonceKeysUnknown
        exp_alerts:
          - exp_labels: { job: api, severity: ticket }
            exp_annotations: { summary: "Keys that began, left no answer and wait for an operator: 2. Run: gqlonce console" }

  - name: a key that a retry can finish alerts only if none does
    interval: 1m
    input_series:
      - { series: 'gqlonce_unknown_keys{job="stranded", policy="rerun"}', values: 1x40 }
      - { series: 'gqlonce_unknown_keys{job="retried", policy="rerun"}', values: 1x5 0x35 }
    alert_rule_test:
      - { eval_time: 20m, alertname: GqlonceKeysNotRetried }
      - eval_time: 31m
        alertname: GqlonceKeysNotRetried
        exp_alerts:
          - exp_labels: { job: stranded, severity: ticket }
            exp_annotations: { summary: "Interrupted keys that no retry has finished: 1. Run: gqlonce console" }

  - name: a count that is stale or was never wired alerts
    interval: 1m
    input_series:
      - { series: 'gqlonce_pending_writes{job="well"}', values: 0x20 }
      - { series: 'gqlonce_census_age_seconds{job="well"}', values: 10x20 }
      - { series: 'gqlonce_census_age_seconds{job="stale"}', values: 0+60x20 }
      - { series: 'gqlonce_pending_writes{job="unwired"}', values: 0x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: GqlonceKeysNotCounted }
      - eval_time: 12m
        alertname: GqlonceKeysNotCounted
        exp_alerts:
          - exp_labels: { job: stale, severity: ticket }
            exp_annotations: { summary: "Unknown keys are not being counted, so a crash could go unseen. Call otelguard.WatchKeys, or read its warning in the logs." }
          - exp_labels: { job: unwired, severity: ticket }
            exp_annotations: { summary: "Unknown keys are not being counted, so a crash could go unseen. Call otelguard.WatchKeys, or read its warning in the logs." }

  - name: a dead letter alerts
    interval: 1m
    input_series:
      - { series: 'gqlonce_queue_dead_letters{job="api"}', values: 0x9 3x10 }
    alert_rule_test:
      - { eval_time: 9m, alertname: GqlonceDeadLetters }
      - eval_time: 16m
        alertname: GqlonceDeadLetters
        exp_alerts:
          - exp_labels: { job: api, severity: ticket }
            exp_annotations: { summary: "Inbound events that were given up on: 3. Mend the cause, and redrive them." }

  - name: a lasting backlog alerts, and a burst does not
    interval: 1m
    input_series:
      - { series: 'gqlonce_queue_depth{job="stuck"}', values: 2000+10x20 }
      - { series: 'gqlonce_queue_depth{job="burst"}', values: 5000x5 0x15 }
    alert_rule_test:
      - { eval_time: 5m, alertname: GqlonceQueueBacklog }
      - eval_time: 16m
        alertname: GqlonceQueueBacklog
        exp_alerts:
          - exp_labels: { job: stuck, severity: ticket }
            exp_annotations: { summary: "Over 1,000 inbound events have been waiting for a quarter of an hour. Check that workers are running." }

  - name: writes that go on waiting page
    interval: 1m
    input_series:
      - { series: 'gqlonce_pending_writes{job="api", instance="a"}', values: 4x10 }
      - { series: 'gqlonce_pending_writes{job="api", instance="b"}', values: 4 0x9 }
    alert_rule_test:
      - { eval_time: 1m, alertname: GqlonceWritesPending }
      - eval_time: 3m
        alertname: GqlonceWritesPending
        exp_alerts:
          - exp_labels: { job: api, instance: a, severity: page }
            exp_annotations: { summary: "4 writes exist only in the memory of a. Do not restart it; restore the store." }

  - name: a slow store alerts, and a quick one does not
    interval: 1m
    input_series:
      - { series: 'gqlonce_store_duration_seconds_bucket{job="slow", le="0.25"}', values: 0+90x20 }
      - { series: 'gqlonce_store_duration_seconds_bucket{job="slow", le="0.5"}', values: 0+100x20 }
      - { series: 'gqlonce_store_duration_seconds_bucket{job="slow", le="+Inf"}', values: 0+100x20 }
      - { series: 'gqlonce_store_duration_seconds_bucket{job="quick", le="0.25"}', values: 0+100x20 }
      - { series: 'gqlonce_store_duration_seconds_bucket{job="quick", le="0.5"}', values: 0+100x20 }
      - { series: 'gqlonce_store_duration_seconds_bucket{job="quick", le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: GqlonceStoreSlow }
      - eval_time: 15m
        alertname: GqlonceStoreSlow
        exp_alerts:
          - exp_labels: { job: slow, severity: ticket }
            exp_annotations: { summary: "One keyed call in a hundred spends over 250 ms in the store. A store call fails at 2 s." }

  - name: an operation whose keys are often reused alerts
    interval: 1m
    input_series:
      - { series: 'gqlonce_calls_total{job="api", operation="pay", outcome="answered"}', values: 0+90x40 }
      - { series: 'gqlonce_calls_total{job="api", operation="pay", outcome="refused", code="IDEMPOTENCY_KEY_REUSE"}', values: 0+10x40 }
      - { series: 'gqlonce_calls_total{job="api", operation="ship", outcome="answered"}', values: 0+90x40 }
      - { series: 'gqlonce_calls_total{job="api", operation="ship", outcome="refused", code="IDEMPOTENCY_KEY_REUSE"}', values: 0+1x40 }
    alert_rule_test:
      - { eval_time: 20m, alertname: GqlonceKeysReused }
      - eval_time: 35m
        alertname: GqlonceKeysReused
        exp_alerts:
          - exp_labels: { job: api, operation: pay, severity: ticket }
            exp_annotations: { summary: "Over 5% of keyed calls to pay reuse a key for a different request." }
