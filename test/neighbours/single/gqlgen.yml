schema:
  - ../../../directives/idempotency.graphqls
  - ../shop/schema.graphqls
exec:
  filename: generated.go
  package: single
model:
  filename: models_gen.go
  package: single
federation:
  filename: federation.go
  package: single
skip_mod_tidy: true
skip_validation: true
autobind:
  - github.com/gqlonce/gqlonce/test/neighbours/shop
directives:
  ownsCart: { implementation: ownsCart }
