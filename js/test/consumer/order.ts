import type { Send } from "gqlonce";

export interface OrderInput {
  currencyCode: string;
  grandTotal: string;
  paymentMethod?: string;
}

export interface Order {
  id: string;
  status: string;
}

export interface OrderCreate {
  variables: { input: OrderInput };
  response: { orderCreate: Order };
}

export const orderCreate = "mutation OrderCreate($input: OrderCreateInput!) { orderCreate(input: $input) { id status } }";

/** Joins one library to the storefront, as the manual shows. */
export type Connect = (url: string, fetch: typeof globalThis.fetch) => Send<OrderInput, unknown>;
