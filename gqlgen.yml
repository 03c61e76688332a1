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
  - github.com/gqlonce/gqlonce/internal/storefront/shop

models:
  Decimal: { model: github.com/gqlonce/gqlonce/graph/scalar.Decimal }
  DateTime: { model: github.com/99designs/gqlgen/graphql.Time }
  CurrencyCode: { model: github.com/gqlonce/gqlonce/graph/scalar.Code }
  PaymentMethod: { model: github.com/gqlonce/gqlonce/graph/scalar.Code }
  ServiceLevel: { model: github.com/gqlonce/gqlonce/graph/scalar.Code }
  Charge: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.Payment }
  OrderConnection: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.OrderPage }
  OrderRefund: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.Refund }
  OrderCreateInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.OrderInput }
  OrderUpsertInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.OrderInput }
  OrderRefundCreateInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.RefundInput }
  OrderReceiptSendInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.ReceiptInput }
  ShipmentCreateInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.ShipmentInput }
  SmsMessage: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.SMS }
  SmsSendInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.SMSInput }
  SmsStatus: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.SMSStatus }
  DebitConnection: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.DebitPage }
  KeywordUpsertInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.Keyword }
  WalletTopUp: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.TopUp }
  WalletTopUpInput: { model: github.com/gqlonce/gqlonce/internal/storefront/shop.TopUpInput }
