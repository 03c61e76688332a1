import { GraphQLClient } from "graphql-request";
import { orderCreate, type Connect, type OrderCreate } from "./order.js";

export const connect: Connect = (url, fetch) => {
  const client = new GraphQLClient(url, { fetch });
  return async (input, { headers }) => (await client.request<OrderCreate["response"]>(orderCreate, { input }, headers)).orderCreate;
};
