import type { IntentStorage } from "../src/index.js";

export const url = "http://127.0.0.1/query";

export type Step = (request: Request) => Response | Promise<Response>;

export const reply = (body: unknown, status = 200, headers: Record<string, string> = {}): Step => () =>
  new Response(JSON.stringify(body), { status, headers: { "Content-Type": "application/json", ...headers } });
export const error = (code: string, details: object = {}, status = 200) =>
  reply({ data: null, errors: [{ message: code, path: ["pay"], extensions: { code, ...details } }] }, status);
export const paid = reply({ data: { pay: "paid" } });
export const dropped: Step = () => Promise.reject(new TypeError("fetch failed"));

/** A fetch that answers from a script, whose last step repeats. */
export function scripted(...steps: Step[]) {
  const requests: Request[] = [];
  const fetch: typeof globalThis.fetch = async (resource, init) => {
    const request = new Request(resource, init);
    const step = steps[Math.min(requests.push(request), steps.length) - 1] ?? dropped;
    return step(request);
  };
  return { fetch, requests, keys: () => requests.map(({ headers }) => headers.get("Idempotency-Key")) };
}

export const post = (body: object, headers: Record<string, string> = {}): RequestInit => ({
  method: "POST",
  headers: { "Content-Type": "application/json", ...headers },
  body: JSON.stringify(body),
});

/** Storage that is asynchronous, like React Native's. */
export function memoryStorage(items = new Map<string, string>()): IntentStorage {
  return {
    getItem: (name) => Promise.resolve(items.get(name)),
    setItem: (name, value) => Promise.resolve().then(() => items.set(name, value)),
    removeItem: (name) => Promise.resolve(items.delete(name)),
  };
}
