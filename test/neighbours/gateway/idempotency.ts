import { type GraphQLDataSourceProcessOptions, RemoteGraphQLDataSource } from "@apollo/gateway";
import type { ApolloServerPlugin } from "@apollo/server";
import { GraphQLError, Kind, OperationTypeNode } from "graphql";

/** The client's headers that subgraphs get: Idempotency-Key, and whatever identifies the caller. */
export interface Context {
  forwarded: Map<string, string>;
}

/** For the gateway's buildService. */
export class Subgraph extends RemoteGraphQLDataSource<Context> {
  override willSendRequest({ request, context }: GraphQLDataSourceProcessOptions<Context>) {
    // The gateway's own requests, such as for the schema, have no client.
    for (const [name, value] of (context as Partial<Context>).forwarded ?? []) {
      request.http?.headers.set(name, value);
    }
  }
}

/** For the server's plugins. A subgraph sees only its part of a document, so it cannot make this check. */
export const oneFieldPerHeader: ApolloServerPlugin<Context> = {
  requestDidStart: () =>
    Promise.resolve({
      didResolveOperation({ operation, contextValue }) {
        if (operation?.operation !== OperationTypeNode.MUTATION || !contextValue.forwarded.has("idempotency-key")) {
          return Promise.resolve();
        }
        const fields = operation.selectionSet.selections.filter((s) => s.kind !== Kind.FIELD || s.name.value !== "__typename");
        if (fields.length <= 1 && fields.every((s) => s.kind === Kind.FIELD)) {
          return Promise.resolve();
        }
        throw new GraphQLError("An Idempotency-Key header serves one root field, outside any fragment. Nothing ran.", {
          extensions: { code: "IDEMPOTENCY_NOT_SUPPORTED", retryable: false },
        });
      },
    }),
};
