schema:
  - ../../../../../directives/idempotency.graphqls
  - schema.graphqls
exec:
  filename: generated.go
  package: graph
model:
  filename: models_gen.go
  package: graph
skip_mod_tidy: true
skip_validation: true
