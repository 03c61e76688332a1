version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    staticcheck:
      # Errors may start with the name of a setting.
      checks: [all, -ST1005, -QF1008, -QF1001]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-naming
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: unused-parameter
        - name: var-naming
    testifylint:
      # Helpers that run on other goroutines must not stop the test.
      disable: [require-error, float-compare]
    depguard:
      # Imports point down: server, storefront, adapters, directives, guard, store.
      rules:
        store:
          files: ["**/store/**", "!$test"]
          list-mode: lax
          allow: [github.com/gqlonce/gqlonce/store, github.com/gqlonce/gqlonce/internal/backoff, github.com/gqlonce/gqlonce/internal/batch, github.com/gqlonce/gqlonce/internal/sqldb]
          deny: &upward
            - { pkg: github.com/gqlonce/gqlonce, desc: imports point down }
            - { pkg: github.com/jackc, desc: the library imports no SQL driver }
            - { pkg: modernc.org, desc: the library imports no SQL driver }
            - { pkg: github.com/alecthomas/kong, desc: the library has no command line }
            - { pkg: go.opentelemetry.io, desc: only otelguard imports a metrics library }
            - { pkg: github.com/prometheus, desc: only otelguard imports a metrics library }
        sqldb:
          files: ["**/internal/sqldb/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/gqlonce/gqlonce/internal/backoff]
        guard:
          files: ["**/guard/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/klauspost/compress
            - github.com/rs/zerolog
            - github.com/gqlonce/gqlonce/internal/adapter
            - github.com/gqlonce/gqlonce/internal/backoff
            - github.com/gqlonce/gqlonce/internal/dated
            - github.com/gqlonce/gqlonce/internal/framed
            - github.com/gqlonce/gqlonce/internal/stepcall
            - github.com/gqlonce/gqlonce/store$
        step:
          files: ["**/step/**", "!**/pgxstep/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/gqlonce/gqlonce/internal/sqldb
            - github.com/gqlonce/gqlonce/internal/stepcall
            - github.com/gqlonce/gqlonce/step
        otelguard:
          files: ["**/otelguard/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/gqlonce/gqlonce/guard
            - github.com/gqlonce/gqlonce/internal/backoff
            - github.com/rs/zerolog
            - go.opentelemetry.io/otel/attribute
            - go.opentelemetry.io/otel/codes
            - go.opentelemetry.io/otel/metric
            - go.opentelemetry.io/otel/trace
        console:
          files: ["**/console/*.go", "**/internal/triage/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/rs/zerolog
            - github.com/gqlonce/gqlonce/guard
            - github.com/gqlonce/gqlonce/internal/listing
            - github.com/gqlonce/gqlonce/internal/triage
            - github.com/gqlonce/gqlonce/step$
            - github.com/gqlonce/gqlonce/store$
            - golang.org/x/sync/errgroup
        directives:
          files: ["**/directives/**", "**/internal/marked/**", "!$test"]
          list-mode: lax
          allow: [github.com/gqlonce/gqlonce/internal/adapter, github.com/gqlonce/gqlonce/internal/marked]
          deny: *upward
        adapters:
          files: ["**/middleware/**", "**/inbound/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gqlonce/gqlonce/guard
            - github.com/gqlonce/gqlonce/inbound
            - github.com/gqlonce/gqlonce/internal/adapter
            - github.com/gqlonce/gqlonce/internal/backoff
            - github.com/gqlonce/gqlonce/internal/batch
            - github.com/gqlonce/gqlonce/internal/framed
            - github.com/gqlonce/gqlonce/internal/marked
            - github.com/gqlonce/gqlonce/internal/phone
            - github.com/gqlonce/gqlonce/internal/sqldb
            - github.com/gqlonce/gqlonce/internal/stepcall
            - github.com/gqlonce/gqlonce/middleware
          deny: *upward
        client:
          files: ["**/client/**", "!$test"]
          list-mode: lax
          allow: [github.com/gqlonce/gqlonce/client, github.com/gqlonce/gqlonce/internal/backoff, github.com/gqlonce/gqlonce/internal/dated, github.com/gqlonce/gqlonce/internal/sqldb]
          deny: *upward
        shop:
          files: ["**/internal/storefront/shop/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/gqlonce/gqlonce/graph, desc: imports point down }
            - { pkg: github.com/gqlonce/gqlonce/internal/cli, desc: imports point down }
            - { pkg: github.com/gqlonce/gqlonce/internal/storefront/server, desc: imports point down }
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gqlonce/gqlonce]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
