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
