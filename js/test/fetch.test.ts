import assert from "node:assert/strict";
import { test } from "node:test";
import { createOnce, UnknownOutcomeError, type Options } from "../src/index.js";
import { retryAfter } from "../src/reply.js";
import { dropped, error, paid, post, reply, scripted, url, type Step } from "./server.js";

const header = { "Idempotency-Key": "k" };
const keyed = post({ query: "mutation { pay }" }, header);

/** Returns how many attempts a call made, and whether it gave a response, an unknown outcome or another error. */
async function call(init: RequestInit, steps: Step[], options: Options = {}) {
  const server = scripted(...steps);
  const ending = await createOnce({ fetch: server.fetch, attempts: 3, delayMs: 1, ...options }).fetch(url, init).then(
    () => "response",
    (cause: unknown) => (cause instanceof UnknownOutcomeError ? (cause.final ? "final" : "unknown") : "error"),
  );
  return [server.requests.length, ending];
}

const hash = { extensions: { persistedQuery: { version: 1, sha256Hash: "00" } } };
const requests: [string, boolean, RequestInit][] = [
  ["a key in the header", true, keyed],
  ["a key in the older header", true, post({ to: "x" }, { "X-Idempotency-Key": "k" })],
  ["a literal key", true, post({ query: 'mutation { __typename a: pay(n: [1], idempotencyKey: "k") @x(y: 1) { id } }' })],
  ["a key in a variable", true, post({ query: "mutation M($k: String, $i: I = {a: 1}) { pay(idempotencyKey: $k) }", variables: { k: "k" } })],
  ["keys inside fragments", true, post({ query: 'mutation { ...F ... on Mutation { b(idempotencyKey: "b") } } fragment F on Mutation { a(idempotencyKey: "a") ...F }' })],
  ["a persisted query with the header", true, post(hash, header)],
  ["a persisted query without the header", false, post({ ...hash, variables: { idempotencyKey: "k" } })],
  ["no key", false, post({ query: "mutation { pay }" })],
  ["a blank header", false, post({ query: "mutation { pay }" }, { "Idempotency-Key": " " })],
  ["a null key", false, post({ query: "mutation ($k: String) { pay(idempotencyKey: $k) }", variables: { k: null } })],
  ["a key only in a comment, a string or an input", false, post({ query: 'mutation { pay(# idempotencyKey: "k"\n a: "idempotencyKey: \\"k\\"", b: {idempotencyKey: "k"}) }' })],
  ["a second field without a key", false, post({ query: 'mutation { a(idempotencyKey: "k") b }' })],
  ["a fragment without a key", false, post({ query: 'mutation { a(idempotencyKey: "k") ...F @x } fragment F on Mutation { ... { b } }' })],
  ["one header for two fields", false, post({ query: "mutation { a b }" }, header)],
  ["a key in another operation", false, post({ query: 'mutation A { a(idempotencyKey: "k") } mutation B { b }', operationName: "B" })],
  ["a query", false, post({ query: "{ orders }" }, header)],
  ["a streamed body", false, { method: "POST", headers: header, body: new Blob(["x"]).stream(), duplex: "half" } as RequestInit],
];
for (const [name, repeats, init] of requests) {
  test(`a request with ${name} is ${repeats ? "retried" : "sent once"}`, async () => {
    assert.equal((await call(init, [dropped]))[0], repeats ? 3 : 1);
  });
}

const page = (status: number, type: string): Step => () => new Response('{"data":', { status, headers: { "Content-Type": type } });
const replayedFailure = reply({ errors: [{ path: ["pay"], extensions: { retryable: true } }], extensions: { idempotency: { pay: { replayed: true } } } });
const replies: [string, Step[], number, string][] = [
  ["a lost reply and then an answer", [dropped, paid], 2, "response"],
  ["a gateway's error", [page(502, "text/html")], 3, "unknown"],
  ["a captive portal", [page(200, "text/html")], 3, "unknown"],
  ["a body that is cut short", [page(200, "application/json")], 3, "unknown"],
  ["429", [reply({}, 429)], 3, "unknown"],
  ["IN_PROGRESS", [error("IDEMPOTENCY_IN_PROGRESS")], 3, "unknown"],
  ["Bird's form of IN_PROGRESS", [reply({ error: { code: "E01004" } }, 409)], 3, "unknown"],
  ["a 409 with Retry-After", [reply({}, 409, { "Retry-After": "0" })], 3, "unknown"],
  ["a bare 409", [reply({}, 409)], 1, "response"],
  ["UNAVAILABLE", [error("IDEMPOTENCY_UNAVAILABLE")], 3, "response"],
  ["a lost reply and then UNAVAILABLE", [dropped, error("IDEMPOTENCY_UNAVAILABLE")], 3, "unknown"],
  ["a lost reply and then 401", [dropped, reply({}, 401)], 2, "unknown"],
  ["OUTCOME_UNKNOWN as problem+json", [reply({ code: "IDEMPOTENCY_OUTCOME_UNKNOWN" }, 409)], 1, "final"],
  ["a retryable error", [error("PAYMENT_UNCONFIRMED", { retryable: true })], 3, "unknown"],
  ["a replayed retryable error", [replayedFailure], 1, "response"],
  ["a replayed 500", [reply({}, 500, { "Idempotency-Replay": "true" })], 1, "response"],
  ["a Retry-After beyond its patience", [reply({}, 503, { "Retry-After": "3600" })], 1, "unknown"],
];
for (const [name, steps, attempts, ending] of replies) {
  test(`a keyed write that gets ${name} ends in: ${ending}`, async () => {
    assert.deepEqual(await call(keyed, steps), [attempts, ending]);
  });
}

test("a replay settles an HTTP write whose body looks like a persisted query", async () => {
  const steps = [reply({ sent: true }), reply({ sent: true }, 200, { "Idempotency-Replay": "true" })];
  assert.deepEqual(await call(post({ id: "welcome", variables: { name: "Ada" } }, header), steps), [2, "response"]);
});

test("Retry-After is read as seconds, or as a date by the server's clock", () => {
  const wait = (text: string) => retryAfter(new Headers({ "Retry-After": text, Date: "Tue, 01 Jan 2030 00:00:00 GMT" }));
  assert.deepEqual(["7", "Tue, 01 Jan 2030 00:00:09 GMT", "Mon, 31 Dec 2029 00:00:00 GMT", "soon"].map(wait), [7000, 9000, 0, 0]);
});

test("doubt outlasts the miss of a persisted query", async () => {
  const { fetch } = createOnce({ fetch: scripted(dropped, error("PERSISTED_QUERY_NOT_FOUND"), reply({}, 401)).fetch, delayMs: 1 });
  assert.match(await (await fetch(url, post(hash, header))).text(), /PERSISTED_QUERY_NOT_FOUND/);
  await assert.rejects(fetch(url, keyed), UnknownOutcomeError);
});

test("a Request is sent whole each time", async () => {
  const server = scripted(dropped, paid);
  await createOnce({ fetch: server.fetch, delayMs: 1 }).fetch(new Request(url, keyed));
  assert.deepEqual(await Promise.all(server.requests.map((request) => request.text())), [keyed.body, keyed.body]);
});

test("an abort ends the retries, and the write may have run", async () => {
  const controller = new AbortController();
  const aborting: Step = (request) => {
    controller.abort();
    return dropped(request);
  };
  assert.deepEqual(await call({ ...keyed, signal: controller.signal }, [aborting]), [1, "unknown"]);
});

test("an option that is out of bounds is named", () => {
  assert.throws(() => createOnce({ attemptTimeoutMs: Infinity }), /attemptTimeoutMs/);
});
