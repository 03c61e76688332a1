# generate_test.go supplies the schema.
operations: [operations.graphql]
generated: generated.go
package: api
bindings:
  Decimal: { type: string }
  CurrencyCode: { type: string }
