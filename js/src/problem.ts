import { isObject, membersOf, type JSONObject } from "./json.js";

/** One error in a reply, whether the server wrote it in GraphQL's form or in one of its HTTP forms. */
export interface Problem {
  /** Such as `IDEMPOTENCY_KEY_REUSE`. It is empty if the error has none. */
  code: string;
  message: string;
  /** The path of a GraphQL error. It is empty for any other. */
  path: readonly unknown[];
  /** A GraphQL error's `extensions`, or the members of an HTTP error. */
  details: Readonly<Record<string, unknown>>;
}

/** Returns a reply's errors. An error status gives at least one. */
export function readProblems(status: number, body: JSONObject): Problem[] {
  const problem = (details: JSONObject, message: unknown, path?: unknown): Problem => ({
    code: typeof details.code === "string" ? details.code : "",
    message: typeof message === "string" ? message : `status ${String(status)}`,
    path: Array.isArray(path) ? path : [],
    details,
  });
  if (Array.isArray(body.errors) && body.errors.length > 0) {
    return body.errors.map(membersOf).map((error) => problem(membersOf(error.extensions), error.message, error.path));
  }
  if (status < 400) return [];
  const error = isObject(body.error) ? body.error : body;
  return [problem(error, error.message ?? error.detail)];
}
