schema:
  # This is the released file, on purpose: a project that keeps its old copy must still start.
  - idempotency.graphqls
  - schema.graphqls
exec:
  filename: generated.go
  package: graph
model:
  filename: models_gen.go
  package: graph
skip_mod_tidy: true
skip_validation: true
omit_resolver_fields: true
models:
  Billing:
    fields:
      charge: { resolver: true }
