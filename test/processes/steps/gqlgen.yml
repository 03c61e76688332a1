schema:
  - ../../../directives/idempotency.graphqls
  - schema.graphqls
exec:
  filename: generated.go
  package: steps
model:
  filename: models_gen.go
  package: steps
skip_mod_tidy: true
skip_validation: true
omit_resolver_fields: true
omit_complexity: true
models:
  Order:
    fields:
      total: { resolver: true }
  Desk:
    fields:
      orderCreate: { resolver: true }
      smsSend: { resolver: true }
