import { retryingFetch, type Watchers } from "./fetch.js";
import { createIntent, type Intent, type IntentOptions } from "./intent.js";
import { withDefaults, type Options } from "./options.js";

/** A retrying `fetch`, and the intents that send through it. */
export interface Once {
  /** Retries a write that has an idempotency key, and passes any other request on unchanged. */
  readonly fetch: typeof fetch;
  /** Returns the intent that is saved under `options.name`. It reads and sends nothing until it is used. */
  readonly intent: <Input, Result>(options: IntentOptions<Input, Result>) => Intent<Input, Result>;
}

/** Makes the client. It throws a `RangeError` that names any option which is out of bounds. */
export function createOnce(options: Options = {}): Once {
  const watchers: Watchers = new Map();
  return {
    fetch: retryingFetch(withDefaults(options), watchers),
    intent: (intentOptions) => createIntent(intentOptions, watchers),
  };
}
