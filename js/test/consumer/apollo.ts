import { createHash } from "node:crypto";
import { ApolloClient, gql, HttpLink, InMemoryCache, type TypedDocumentNode } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import { orderCreate, type Connect, type OrderCreate } from "./order.js";

const mutation: TypedDocumentNode<OrderCreate["response"], OrderCreate["variables"]> = gql(orderCreate);
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

export const connect: Connect = (uri, fetch) => {
  const link = new PersistedQueryLink({ sha256 }).concat(new HttpLink({ uri, fetch }));
  const client = new ApolloClient({ cache: new InMemoryCache(), link });
  return async (input, { headers }) => (await client.mutate({ mutation, variables: { input }, context: { headers } })).data?.orderCreate;
};
