schema:
  - ../../../directives/idempotency.graphqls
  - ../shop/schema.graphqls
exec:
  layout: follow-schema
  dir: .
  package: split
model:
  filename: models_gen.go
  package: split
federation:
  filename: federation.go
  package: split
use_function_syntax_for_execution_context: true
omit_panic_handler: true
skip_mod_tidy: true
skip_validation: true
autobind:
  - github.com/gqlonce/gqlonce/test/neighbours/shop
directives:
  ownsCart: { implementation: ownsCart }
