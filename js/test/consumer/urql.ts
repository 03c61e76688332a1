import { cacheExchange, Client, fetchExchange } from "@urql/core";
import { persistedExchange } from "@urql/exchange-persisted";
import { orderCreate, type Connect, type OrderCreate } from "./order.js";

export const connect: Connect = (url, fetch) => {
  const client = new Client({ url, fetch, exchanges: [cacheExchange, persistedExchange({ enableForMutation: true }), fetchExchange] });
  return async (input, { headers }) =>
    (await client.mutation<OrderCreate["response"]>(orderCreate, { input }, { fetchOptions: { headers } })).data?.orderCreate;
};
