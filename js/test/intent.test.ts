import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { createOnce, type IntentStorage } from "../src/index.js";
import { dropped, error, memoryStorage, paid, post, reply, scripted, url, type Step } from "./server.js";

/** `load` stands for a load of the page: only the storage and the server outlast it. */
function checkout(steps: Step[], storage: IntentStorage = memoryStorage()) {
  const server = scripted(...steps);
  const load = (keyed = true, name = "checkout") => {
    const once = createOnce({ fetch: server.fetch, attempts: 1 });
    return once.intent({
      name,
      storage,
      refusals: ["BAD_USER_INPUT"],
      send: async (variables: object, { headers }) =>
        (await once.fetch(url, post({ query: "mutation { pay }", variables }, keyed ? headers : {}))).text(),
    });
  };
  return { ...server, load };
}

const nested = reply({ data: null, errors: [{ path: ["pay", "card"], extensions: { code: "BAD_USER_INPUT" } }] });
const outcomes: [string, Step, fresh: string, afterDoubt: string][] = [
  ["an answer", paid, "done", "done"],
  ["a result that was not kept", error("IDEMPOTENCY_RESULT_UNAVAILABLE", { state: "completed" }), "ran", "ran"],
  ["a failure that was not kept", error("IDEMPOTENCY_RESULT_UNAVAILABLE", { state: "failed" }), "failed", "failed"],
  ["an invalid document", error("GRAPHQL_VALIDATION_FAILED", {}, 422), "refused", "failed"],
  ["a listed refusal", error("BAD_USER_INPUT"), "refused", "failed"],
  ["a listed refusal in a nested field", nested, "failed", "failed"],
  ["any other error", error("INTERNAL"), "failed", "failed"],
  ["401", reply({}, 401), "refused", "unknown"],
  ["UNAVAILABLE", error("IDEMPOTENCY_UNAVAILABLE"), "refused", "unknown"],
  ["KEY_REUSE", error("IDEMPOTENCY_KEY_REUSE"), "unknown", "unknown"],
  ["OUTCOME_UNKNOWN", error("IDEMPOTENCY_OUTCOME_UNKNOWN"), "unknown", "unknown"],
];
for (const [name, step, fresh, afterDoubt] of outcomes) {
  test(`${name} is ${fresh}, and ${afterDoubt} after a lost reply and a reload`, async () => {
    assert.equal((await checkout([step]).load().submit({})).state, fresh);
    const { load, keys } = checkout([dropped, step]);
    await load().submit({});
    assert.equal((await load().resume())?.state, afterDoubt);
    assert.equal(new Set(keys()).size, 1);
  });
}

for (const [first, state, ending, keyCount] of [
  ["BAD_USER_INPUT", "failed", "done", 2],
  ["BAD_USER_INPUT", "completed", "unknown", 1],
  ["INTERNAL", "failed", "unknown", 1],
] as const) {
  test(`corrected input after ${first}, whose key the server holds as ${state}, ends as ${ending}`, async () => {
    const { load, keys } = checkout([error(first), error("IDEMPOTENCY_KEY_REUSE", { state }), paid]);
    await load().submit({ n: -1 });
    assert.deepEqual([(await load().submit({ n: 1 })).state, new Set(keys()).size], [ending, keyCount]);
  });
}

test("clicks at once send one write, whose result is kept until a reset", async () => {
  const { load, keys } = checkout([paid]);
  const [first, second] = await Promise.all([load().submit({ n: 1 }), load().submit({ n: 2 })]);
  assert.deepEqual([second, await load().resume()], [first, first]);
  assert.equal(await load().reset(), true);
  await load().submit({ n: 1 });
  assert.deepEqual([keys().length, new Set(keys()).size], [2, 2]);
});

test("an unknown write is kept from other input and from a reset that is not forced", async () => {
  const { load, requests } = checkout([dropped]);
  await load().submit({ a: 1, b: 2 });
  assert.deepEqual((await load().submit({ a: 9 })).input, { a: 1, b: 2 });
  assert.equal(await load().reset(), false);
  await load().submit({ b: 2, a: 1 });
  assert.equal(requests.length, 2);
  assert.equal(await load().reset({ force: true }), true);
  assert.equal(await load().resume(), undefined);
});

test("the same input in another order is sent as it was first, since HTTP bodies are compared by their bytes", async () => {
  const { load, requests } = checkout([dropped, paid]);
  await load().submit({ a: 1, b: 2 });
  await load().submit({ b: 2, a: 1 });
  const [first, second] = await Promise.all(requests.map((request) => request.text()));
  assert.equal(second, first);
});

test("nothing is sent if the key cannot be saved, or if the saved intent is damaged", async () => {
  const full = checkout([paid], { ...memoryStorage(), setItem: () => Promise.reject(new Error("full")) });
  await assert.rejects(full.load().submit({}), /full/);
  const damaged = checkout([paid], memoryStorage(new Map([["gqlonce/checkout", "{"]])));
  await assert.rejects(damaged.load().submit({}), /damaged/);
  assert.deepEqual([full.requests, damaged.requests], [[], []]);
});

test("a tab that loses the race to save a key sends the winner's", async () => {
  const items = new Map<string, string>();
  const winner = await checkout([dropped], memoryStorage(items)).load().submit({});
  let reads = 0;
  const { load, keys } = checkout([paid], {
    ...memoryStorage(items),
    getItem: (name) => (reads++ === 0 ? null : items.get(name)),
    replaceItem: (name, expected, value) => items.get(name) === expected && Boolean(items.set(name, value ?? "")),
  });
  await load().submit({});
  assert.deepEqual(keys(), [winner.key]);
});

test("a refusal does not pass for proof while another process is sending the same key", async () => {
  let item: string | null = null;
  // Intents of two names take no turns, as in two processes, and this storage gives them one item.
  const storage: IntentStorage = {
    ...memoryStorage(),
    getItem: () => item,
    replaceItem: (_, expected, value) => item === expected && ((item = value), true),
  };
  let second: Promise<unknown> | undefined;
  const { load, keys } = checkout(
    [
      async (request) => {
        second = load(true, "elsewhere").submit({});
        await setImmediate();
        return reply({}, 401)(request);
      },
      (request) => first.then(() => dropped(request)),
    ],
    storage,
  );
  const first: Promise<{ state: string }> = load().submit({});
  const { state } = await first;
  await second;
  assert.deepEqual([state, await load().reset(), keys().length, new Set(keys()).size], ["unknown", false, 2, 1]);
});

test("a send that leaves out the key is reported and never repeated", async () => {
  const { load, requests } = checkout([paid]);
  await assert.rejects(load(false).submit({}), /saw no write with its key/);
  assert.deepEqual([(await load(false).submit({})).state, (await load(false).resume())?.state, requests.length], ["unknown", "unknown", 1]);
});

const serverTime = 2_000_000_000_500;
const times = (memoryMs: number) => ({ serverTime: new Date(serverTime).toISOString(), remembersFrom: new Date(serverTime - memoryMs).toISOString() });
const endingOf = (request: Request) => request.headers.get("Idempotency-Key")?.slice(-6) ?? "";
const forgotten = (memoryMs: number): Step => (request) =>
  error("IDEMPOTENCY_OUTCOME_UNKNOWN", { ...times(memoryMs), keyEnding: endingOf(request) })(request);

test("a key is dated five minutes back, with or without Web Crypto", async (t) => {
  t.mock.method(Date, "now", () => serverTime);
  const key = async () => (await checkout([paid]).load().submit({})).key;
  const keys = [await key()];
  t.mock.getter(globalThis, "crypto", () => undefined);
  keys.push(await key(), await key());
  for (const made of keys) assert.match(made, /^once_1999999700_[0-9a-f]{32}$/);
  assert.equal(new Set(keys).size, 3);
});

for (const [memoryMs, date] of [[86_400_000, 1_999_999_700], [400_000, 1_999_999_799]] as const) {
  test(`a server that remembers ${String(memoryMs)} ms gets a new key, which is saved first`, async () => {
    const items = new Map<string, string>();
    let savedAtSend = "";
    const { load, keys } = checkout([forgotten(memoryMs), (request) => ((savedAtSend = [...items.values()].join()), paid(request))], memoryStorage(items));
    const { state, key } = await load().submit({});
    assert.deepEqual([state, keys()[1], key.split("_")[1], savedAtSend.includes(key)], ["done", key, String(date), true]);
  });
}

for (const [name, passedMs, state] of [["within", 60_000, "done"], ["as long ago as", 3_600_000, "unknown"], ["by a clock now set back,", -1, "unknown"]] as const) {
  test(`a key first sent ${name} the server's memory ends as ${state}`, async (t) => {
    let now = serverTime;
    t.mock.method(Date, "now", () => now);
    const { load, keys } = checkout([dropped, dropped, forgotten(3_600_000), paid]);
    await load().submit({});
    now += passedMs;
    await load().resume();
    assert.equal((await load().resume())?.state, state);
    assert.equal(new Set(keys()).size, state === "done" ? 2 : 1);
  });
}

test("a key is not replaced if another field of its document ran", async () => {
  const extensions = (request: Request) => ({ code: "IDEMPOTENCY_OUTCOME_UNKNOWN", ...times(86_400_000), keyEnding: endingOf(request) });
  const { load, requests } = checkout([(request) => reply({ data: { a: 1, pay: null }, errors: [{ extensions: extensions(request) }] })(request)]);
  assert.deepEqual([(await load().submit({})).state, requests.length], ["unknown", 1]);
});

for (const member of ["keyEnding", "key_ending"]) {
  test(`a key is replaced only if the refusal's ${member} is its own`, async () => {
    const naming = (ending: string) => error("IDEMPOTENCY_OUTCOME_UNKNOWN", { ...times(86_400_000), [member]: ending });
    const own: Step = (request) => naming(endingOf(request))(request);
    assert.equal((await checkout([own, paid]).load().submit({})).state, "done");
    assert.equal((await checkout([naming("others"), paid]).load().submit({})).state, "unknown");
  });
}

test("a server that refuses every date is not asked for ever", async () => {
  const { load, requests } = checkout([forgotten(86_400_000)]);
  assert.deepEqual([(await load().submit({})).state, requests.length], ["refused", 3]);
});
