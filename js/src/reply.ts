import { membersOf, parse, type JSONObject } from "./json.js";
import { readProblems, type Problem } from "./problem.js";

/** What one attempt's reply says about a write. */
export type Verdict =
  | "succeeded" // It ran, and this is its result.
  | "ran" // It ran, and the server cannot give its result.
  | "failed" // It was answered with errors.
  | "invalid" // The server rejected the GraphQL document or its variables, and ran nothing.
  | "refused" // This attempt ran nothing, and a retry will not help.
  | "reused" // The key belongs to another request.
  | "unpersisted" // The server wants the text of a persisted query, and ran nothing.
  | "busy" // This attempt ran nothing, and a later one may.
  | "unsettled" // It may have begun, and a retry may get its answer.
  | "lost"; // It may have begun, and the server cannot tell how it ended.

export interface Reply {
  verdict: Verdict;
  problems: Problem[];
  /** Whether some work was done, or may have been, even if the verdict is a refusal. */
  partly: boolean;
}

const ours = (...names: string[]) => names.map((name) => `IDEMPOTENCY_${name}`);
const invalid = ["GRAPHQL_PARSE_FAILED", "GRAPHQL_VALIDATION_FAILED"];
const refusals = [...ours("KEY_INVALID", "KEY_REQUIRED", "NOT_SUPPORTED", "NO_CALLER"), "E01002"];
const refusingStatuses = [301, 302, 307, 308, 401, 403, 404, 407, 413];
const unpersisted = /^(PERSISTED_QUERY_NOT_(FOUND|SUPPORTED)|PersistedQueryNot(Found|Supported))$/;

/** Reads a reply. `text` is undefined if the body was left unread because it is not JSON. */
export function judge(response: Response, text: string | undefined, graphQL: boolean): Reply {
  const json = text === undefined ? undefined : parse(text);
  const body = membersOf(json);
  const problems = readProblems(response.status, body);
  const verdict = problems.length > 0 ? judgeErrors(response, body, problems) : judgeSuccess(response, text, json, graphQL);
  // A redirect can follow a write that ran, and an opaque response, whose status is 0, hides what happened.
  const hidden = response.redirected || response.status === 0;
  const fieldRan =
    Object.entries(membersOf(body.data)).some(([name, value]) => name !== "__typename" && value !== null) ||
    Object.keys(fieldNotes(body)).some((name) => !problems.some(({ path }) => path[0] === name)) ||
    problems.some(({ code, path }) => path.length > 1 && !invalid.includes(code));
  return { verdict, problems, partly: hidden || fieldRan };
}

const isReplay = (response: Response) => response.headers.get("Idempotency-Replay") === "true";
const fieldNotes = (body: JSONObject) => membersOf(membersOf(body.extensions).idempotency);

function judgeSuccess(response: Response, text: string | undefined, json: unknown, graphQL: boolean): Verdict {
  // An HTTP write can look like a persisted query, so a whole replay is an answer even without `data`.
  if (isReplay(response) && (!graphQL || json !== undefined)) return "succeeded";
  if (response.status === 0 || refusingStatuses.includes(response.status)) return "refused";
  // A sign-in page has status 200 too, and so has a body that a proxy cut short.
  if (response.redirected && json === undefined) return "refused";
  const whole = graphQL ? Boolean(membersOf(json).data) : !text || json !== undefined;
  return whole ? "succeeded" : "unsettled";
}

function judgeErrors(response: Response, body: JSONObject, problems: Problem[]): Verdict {
  const { status, headers } = response;
  const has = (...codes: string[]) => problems.some(({ code }) => codes.includes(code));
  const retryable = ({ details, path }: Problem) =>
    details.retryable === true && membersOf(fieldNotes(body)[String(path[0])]).replayed !== true;
  // A replay is what every further retry would get.
  const fresh = !isReplay(response);

  if (fresh && has(...ours("IN_PROGRESS"), "E01004")) return "unsettled";
  if (has(...ours("OUTCOME_UNKNOWN"))) return "lost";
  if (problems.length === 1 && has(...ours("RESULT_UNAVAILABLE"))) return problems[0]?.details.state === "failed" ? "failed" : "ran";
  if (!fresh) return "failed";
  if (has(...ours("UNAVAILABLE", "BODY_INCOMPLETE"), "E01033")) return "busy";
  if (problems.some(({ code, message }) => unpersisted.test(code) || unpersisted.test(message))) return "unpersisted";
  // A handler can relay a 408, 425 or 429 after it has had an effect, so they do not prove that nothing ran.
  if (status >= 500 || [408, 425, 429].includes(status) || problems.some(retryable)) return "unsettled";
  if (has(...ours("KEY_REUSE"), "E01005")) return "reused";
  if (refusingStatuses.includes(status) || has(...refusals)) return "refused";
  if (has(...invalid)) return "invalid";
  // The IETF's draft gives "in progress" no code, so a conflict that waiting can cure is taken to be that.
  return status === 409 && headers.has("Retry-After") ? "unsettled" : "failed";
}

/** Returns the wait that a reply asks for, in milliseconds. It is zero if the header is absent, past or illegible. */
export function retryAfter(headers: Headers): number {
  const text = headers.get("Retry-After") ?? "";
  if (/^\d+$/.test(text)) return Number(text) * 1000;
  // The date is by the server's clock, which may differ from ours.
  const now = Date.parse(headers.get("Date") ?? "") || Date.now();
  return Math.max(Date.parse(text) - now, 0) || 0;
}
