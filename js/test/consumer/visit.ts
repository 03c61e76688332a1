// One run of an application, for the Go tests in test/e2e/tsclients. It reads a Visit and prints the outcomes, as JSON.
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { createOnce, type IntentStorage, type Options } from "gqlonce";
import type { Connect, OrderInput } from "./order.js";

interface Visit {
  library: string;
  url: string;
  token: string;
  storage: string;
  input: OrderInput;
  carts: number;
  keyless: boolean;
  clockErrorMs: number;
  refusals: string[];
  retries: Options;
}

const visit = (await json(process.stdin)) as Visit;
const now = Date.now;
Date.now = () => now() + visit.clockErrorMs;

const path = (name: string) => join(visit.storage, encodeURIComponent(name));
const storage: IntentStorage = {
  getItem: (name) => (existsSync(path(name)) ? readFile(path(name), "utf8") : null),
  setItem: (name, value) => writeFile(path(name), value),
  removeItem: (name) => rm(path(name)),
};

const once = createOnce({
  ...visit.retries,
  fetch(resource, init) {
    const headers = new Headers(init?.headers);
    headers.set("Authorization", `Bearer ${visit.token}`);
    return fetch(resource, { ...init, headers });
  },
});
const { connect } = (await import(`./${visit.library}.js`)) as { connect: Connect };
const send = connect(visit.url, once.fetch);

const outcomes: unknown[] = [];
const carts = Array(visit.carts).keys();
async function checkOutCarts() {
  for (const cart of carts) {
    const intent = once.intent({ name: `checkout/${String(cart)}`, storage, send, refusals: visit.refusals });
    outcomes[cart] = visit.keyless
      ? { result: await send(visit.input, { headers: {}, key: "" }).catch(() => undefined) }
      : { ...(await intent.submit(visit.input)), cause: undefined };
  }
}
await Promise.all(Array.from({ length: 16 }, checkOutCarts));
console.log(JSON.stringify(outcomes));
