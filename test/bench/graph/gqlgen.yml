schema:
  - ../../../directives/idempotency.graphqls
  - schema.graphqls
exec:
  filename: generated.go
  package: graph
model:
  filename: models_gen.go
  package: graph
skip_mod_tidy: true
skip_validation: true
models:
  Line:
    model: github.com/gqlonce/gqlonce/test/bench/graph.Line
  LineInput:
    model: github.com/gqlonce/gqlonce/test/bench/graph.Line
  Address:
    model: github.com/gqlonce/gqlonce/test/bench/graph.Address
  AddressInput:
    model: github.com/gqlonce/gqlonce/test/bench/graph.Address
