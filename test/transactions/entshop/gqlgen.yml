schema:
  - ../../../directives/idempotency.graphqls
  - schema.graphqls
exec:
  filename: generated.go
  package: entshop
model:
  filename: models_gen.go
  package: entshop
skip_mod_tidy: true
skip_validation: true
models:
  Order:
    model: github.com/gqlonce/gqlonce/test/transactions/entshop/ent.Order
