import type { Problem } from "./problem.js";

/** A key that is dated too early can only be refused, while one that is dated too late could run twice. So keys are dated back. */
const backdatingSeconds = 300;

const seconds = (ms: number) => Math.floor(ms / 1000);

/** Makes a dated key, `once_<Unix seconds>_<random>`. */
export function newKey(date = seconds(Date.now()) - backdatingSeconds): string {
  const words = new Uint32Array(4);
  // React Native has no Web Crypto. A key must be unique for its caller but need not be secret, so Math.random will do there.
  const { crypto } = globalThis as { crypto?: Partial<Crypto> };
  const random = crypto?.getRandomValues?.(words) ?? words.map(() => Math.random() * 2 ** 32);
  return `once_${String(Math.max(date, 0))}_${Array.from(random, (word) => word.toString(16).padStart(8, "0")).join("")}`;
}

/** The span, in Unix milliseconds by the server's clock, in which it remembers every key that it has run. */
export interface Memory {
  from: number;
  to: number;
}

const refusalsOfADate = ["IDEMPOTENCY_OUTCOME_UNKNOWN", "IDEMPOTENCY_KEY_INVALID", "E01002"];

/** Returns the server's memory if it refused this key for its date, and reported nothing else. */
export function memoryIn(problems: readonly Problem[], key: string): Memory | undefined {
  const [problem, another] = problems;
  if (!problem || another || !refusalsOfADate.includes(problem.code)) return undefined;
  const { remembersFrom, remembers_from, serverTime, server_time, keyEnding, key_ending } = problem.details;
  // A handler can relay the refusal of some other key, which proves nothing about this one.
  if ((keyEnding ?? key_ending) !== key.slice(-6)) return undefined;
  const time = (value: unknown) => (typeof value === "string" ? Date.parse(value) : NaN);
  const memory = { from: time(remembersFrom ?? remembers_from), to: time(serverTime ?? server_time) };
  return Number.isNaN(memory.to - memory.from) ? undefined : memory;
}

/**
 * Returns a key to replace a refused one, or undefined if that is not safe. The server did not find the old key. If its
 * memory reaches back to before that key was first sent, then no copy of the write has run.
 */
export function replacementKey({ from, to }: Memory, msSinceFirstSend: number): string | undefined {
  if (to - from <= msSinceFirstSend) return undefined;
  return newKey(Math.max(seconds(from), seconds(to) - Math.min(backdatingSeconds, seconds((to - from) / 2) + 1)));
}

/**
 * Returns a function that gives the milliseconds since a wall-clock time. The wall clock can be set back and the
 * monotonic one stops during sleep, so it gives the longer reading. If the time lies ahead it gives Infinity.
 */
export function stopwatch(since: number): () => number {
  const [before, started] = [Date.now() - since, performance.now()];
  return () => {
    const wall = Date.now() - since;
    return before < 0 || wall < 0 ? Infinity : Math.max(wall, before + performance.now() - started);
  };
}
