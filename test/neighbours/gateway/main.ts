// A gateway over the shop and a second subgraph. Its arguments are its port and the shop's URL.
import { ApolloGateway, IntrospectAndCompose, LocalGraphQLDataSource } from "@apollo/gateway";
import { ApolloServer } from "@apollo/server";
import { startStandaloneServer } from "@apollo/server/standalone";
import { buildSubgraphSchema } from "@apollo/subgraph";
import { parse } from "graphql";

import { type Context, oneFieldPerHeader, Subgraph } from "./idempotency.js";

process.env.APOLLO_TELEMETRY_DISABLED = "true"; // Otherwise the gateway reports to Apollo.

const [port, shop] = process.argv.slice(2);

// Its answers count up, so that a test can tell a fresh one from a replay.
let calls = 0;
const shipping = buildSubgraphSchema({
  typeDefs: parse(`
    extend schema @link(url: "https://specs.apollo.dev/federation/v2.7", import: ["@key"])
    type Order @key(fields: "id") { id: ID!, tracking: Int! }
    type Mutation { pickupBook: Int! }
  `),
  resolvers: { Order: { tracking: () => ++calls }, Mutation: { pickupBook: () => ++calls } },
});

const gateway = new ApolloGateway({
  supergraphSdl: new IntrospectAndCompose({
    subgraphs: [
      { name: "shop", url: shop },
      { name: "shipping", url: "local" },
    ],
  }),
  buildService: ({ name, url }) => (name === "shop" ? new Subgraph({ url }) : new LocalGraphQLDataSource(shipping)),
});

await startStandaloneServer(new ApolloServer<Context>({ gateway, plugins: [oneFieldPerHeader] }), {
  listen: { host: "127.0.0.1", port: Number(port) },
  context: ({ req }) => {
    const forwarded = new Map<string, string>();
    const key = req.headers["idempotency-key"] ?? req.headers["x-idempotency-key"];
    for (const [name, value] of Object.entries({ "idempotency-key": key, user: req.headers.user })) {
      if (typeof value === "string") forwarded.set(name, value);
    }
    return Promise.resolve({ forwarded });
  },
});
