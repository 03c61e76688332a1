import { readWrites, type Writes } from "./document.js";
import { membersOf, namesJSON, parse } from "./json.js";

export const keyHeader = "Idempotency-Key";

/** A request that has an effect and a key, with all that is decided before its first attempt. */
export interface Write {
  /** The key in the header, or else the first one in an argument. */
  key: string;
  graphQL: boolean;
  /** Whether it is a document of several mutations, of which some can run while others are refused. */
  several: boolean;
  /** Whether it may be sent again. That needs a key for each mutation, and a body that can be read twice. */
  repeats: boolean;
  signal: AbortSignal | null | undefined;
  /** Returns the arguments of `fetch` for one attempt. */
  copy: (signal: AbortSignal) => Parameters<typeof fetch>;
}

const safeMethods = ["GET", "HEAD", "OPTIONS", "TRACE"];
const graphQLMembers = ["query", "operationName", "variables", "extensions", "documentId", "doc_id", "id"];

/** Returns undefined for a read, and for a write that has no key. */
export async function readWrite(...[resource, init]: Parameters<typeof fetch>): Promise<Write | undefined> {
  const request = typeof resource === "object" && "method" in resource ? resource : undefined;
  if (safeMethods.includes((init?.method ?? request?.method ?? "GET").toUpperCase())) return undefined;

  const headers = new Headers(init?.headers ?? request?.headers);
  const body = init?.body ?? (namesJSON(headers.get("Content-Type")) ? await request?.clone().text() : undefined);
  const operation = typeof body === "string" ? readOperation(body) : undefined;
  const { keys, keyless } = operation ?? { keys: [], keyless: 1 };
  const inHeader = (headers.get(keyHeader) ?? headers.get(`X-${keyHeader}`))?.replace(/^"(.*)"$/, "$1");
  const headerKey = inHeader?.trim() ? inHeader : undefined;
  const key = headerKey ?? keys[0];
  if (key === undefined || keys.length + keyless === 0) return undefined;

  // gqlgen answers with an event stream if the client accepts one, as urql does, and errors could not be read there.
  if (operation && /text\/event-stream|multipart\/mixed/i.test(headers.get("Accept") ?? "")) {
    headers.set("Accept", "application/graphql-response+json, application/json");
  }
  return {
    key,
    graphQL: operation !== undefined,
    several: keys.length + keyless > 1,
    repeats: keyless <= (headerKey === undefined ? 0 : 1) && !isStream(body),
    signal: init?.signal === undefined ? request?.signal : init.signal,
    copy: (signal) => [request && !init?.body ? request.clone() : resource, { ...init, headers: new Headers(headers), signal }],
  };
}

/** Returns undefined for a body that is not a GraphQL request. */
function readOperation(text: string): Writes | undefined {
  const body = membersOf(parse(text));
  if (!Object.keys(body).every((member) => graphQLMembers.includes(member))) return undefined;
  if (typeof body.query === "string") return readWrites(body.query, body.operationName, membersOf(body.variables));
  // A persisted query hides its document, so it counts as one write that only the header can serve.
  const persisted = membersOf(body.extensions).persistedQuery ?? (body.variables && (body.documentId ?? body.doc_id ?? body.id));
  return persisted ? { keys: [], keyless: 1 } : undefined;
}

const isStream = (body: unknown) =>
  typeof body === "object" && body !== null && ("getReader" in body || "next" in body || Symbol.asyncIterator in body);
