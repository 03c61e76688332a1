/** How a keyed write is retried. */
export interface Options {
  /** Sends each attempt, so it is the place to add credentials. The default is the global `fetch`. */
  fetch?: typeof fetch;
  /** The most attempts that one call makes. The default is 20. */
  attempts?: number;
  /** No attempt starts later than this after the first. Keep it well below the server's retention. The default is 2 minutes. */
  patienceMs?: number;
  /** How long one attempt may take. The server holds a duplicate for 10 seconds, so allow more. The default is 30 seconds. */
  attemptTimeoutMs?: number;
  /** The first pause, with jitter. It doubles up to 100 times its size. The default is 100 milliseconds. */
  delayMs?: number;
}

export type Settings = Required<Options>;

/** A timer that is set for longer than this fires at once. */
const longestTimer = 2 ** 31 - 1;

export function withDefaults(options: Options): Settings {
  const bounded = (name: Exclude<keyof Options, "fetch">, fallback: number) => {
    const value = options[name] ?? fallback;
    if (Number.isInteger(value) && value >= 1 && value <= longestTimer) return value;
    throw new RangeError(`gqlonce: ${name} must be a whole number from 1 to ${String(longestTimer)}`);
  };
  // A browser's fetch throws when it is called as a method of another object, so it is wrapped.
  const send = options.fetch;
  return {
    fetch: (resource, init) => (send ?? fetch)(resource, init),
    attempts: bounded("attempts", 20),
    patienceMs: bounded("patienceMs", 120_000),
    attemptTimeoutMs: bounded("attemptTimeoutMs", 30_000),
    delayMs: bounded("delayMs", 100),
  };
}
