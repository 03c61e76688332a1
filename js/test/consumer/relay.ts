import Relay, { type ConcreteRequest, type GraphQLResponse } from "relay-runtime";
import { orderCreate, type Connect, type OrderCreate } from "./order.js";

const argumentDefinitions = [{ kind: "LocalArgument", name: "input", defaultValue: null }] as const;
const selections = [
  {
    kind: "LinkedField", name: "orderCreate", concreteType: "Order", plural: false, alias: null, storageKey: null,
    args: [{ kind: "Variable", name: "input", variableName: "input" }],
    selections: ["id", "status"].map((name) => ({ kind: "ScalarField" as const, name, alias: null, args: null, storageKey: null })),
  },
] as const;
/** An application gets this from Relay's compiler. */
const mutation: ConcreteRequest = {
  kind: "Request",
  fragment: { kind: "Fragment", name: "OrderCreate", type: "Mutation", argumentDefinitions, selections },
  operation: { kind: "Operation", name: "OrderCreate", argumentDefinitions, selections },
  params: { operationKind: "mutation", name: "OrderCreate", id: null, cacheID: "OrderCreate", text: orderCreate, metadata: {} },
};

export const connect: Connect = (url, fetch) => {
  const network = Relay.Network.create(async ({ text }, variables, { metadata }) => {
    const headers = { "Content-Type": "application/json", ...(metadata?.headers as Record<string, string> | undefined) };
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ query: text, variables }) });
    return (await response.json()) as GraphQLResponse;
  });
  const environment = new Relay.Environment({ network, store: new Relay.Store(new Relay.RecordSource()) });
  return async (input, { headers }) => {
    const response = await new Promise<OrderCreate["response"]>((onCompleted, onError) => {
      Relay.commitMutation<OrderCreate>(environment, { mutation, variables: { input }, cacheConfig: { metadata: { headers } }, onCompleted, onError });
    });
    return response.orderCreate;
  };
};
