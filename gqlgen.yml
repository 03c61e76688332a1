schema:
  - directives/idempotency.graphqls
  - graph/*.graphqls

exec:
  filename: graph/generated.go
  package: graph

model:
  filename: graph/model/models_gen.go
  package: model

resolver:
  layout: follow-schema
  dir: graph
  package: graph

skip_mod_tidy: true

autobind:
  - github.com/gqlonce/gqlonce/internal/shop

models:
  Decimal: { model: github.com/gqlonce/gqlonce/graph/scalar.Decimal }
  DateTime: { model: github.com/99designs/gqlgen/graphql.Time }
  CurrencyCode: { model: github.com/gqlonce/gqlonce/graph/scalar.Code }
  PaymentMethod: { model: github.com/gqlonce/gqlonce/graph/scalar.Code }
  ServiceLevel: { model: github.com/gqlonce/gqlonce/graph/scalar.Code }
  Charge: { model: github.com/gqlonce/gqlonce/internal/shop.Payment }
  OrderConnection: { model: github.com/gqlonce/gqlonce/internal/shop.OrderPage }
  OrderRefund: { model: github.com/gqlonce/gqlonce/internal/shop.Refund }
  OrderCreateInput: { model: github.com/gqlonce/gqlonce/internal/shop.OrderInput }
  OrderUpsertInput: { model: github.com/gqlonce/gqlonce/internal/shop.OrderInput }
  OrderRefundCreateInput: { model: github.com/gqlonce/gqlonce/internal/shop.RefundInput }
  OrderReceiptSendInput: { model: github.com/gqlonce/gqlonce/internal/shop.ReceiptInput }
  ShipmentCreateInput: { model: github.com/gqlonce/gqlonce/internal/shop.ShipmentInput }
  SmsMessage: { model: github.com/gqlonce/gqlonce/internal/shop.SMS }
  SmsSendInput: { model: github.com/gqlonce/gqlonce/internal/shop.SMSInput }
  SmsStatus: { model: github.com/gqlonce/gqlonce/internal/shop.SMSStatus }
  DebitConnection: { model: github.com/gqlonce/gqlonce/internal/shop.DebitPage }
  KeywordUpsertInput: { model: github.com/gqlonce/gqlonce/internal/shop.Keyword }
  WalletTopUp: { model: github.com/gqlonce/gqlonce/internal/shop.TopUp }
  WalletTopUpInput: { model: github.com/gqlonce/gqlonce/internal/shop.TopUpInput }
