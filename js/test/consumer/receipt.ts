import { GraphQLClient } from "graphql-request";
import type { Connect } from "./order.js";

const receiptSend = "mutation ($input: OrderReceiptSendInput!) { orderReceiptSend(input: $input) { id } }";

/** Emails a receipt in place of placing an order. The visit gives the input. */
export const connect: Connect = (url, fetch) => {
  const client = new GraphQLClient(url, { fetch });
  return (input, { headers }) => client.request(receiptSend, { input }, headers);
};
