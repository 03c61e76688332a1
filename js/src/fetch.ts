import { UnknownOutcomeError } from "./error.js";
import type { Settings } from "./options.js";
import type { Verdict } from "./reply.js";
import { retry, type Ending } from "./retry.js";
import { readWrite } from "./write.js";

/**
 * The calls made so far under each key that an intent is sending. Every GraphQL library reports errors in its own way,
 * so an intent reads how its calls ended here, and needs no adapter.
 */
export type Watchers = Map<string, Promise<Ending>[]>;

const answers: Verdict[] = ["succeeded", "ran", "failed"];

export function retryingFetch(settings: Settings, watchers: Watchers): typeof fetch {
  // A library answers the miss of a persisted query with a second call, so doubt about the first waits here for it.
  const doubted = new Set<string>();

  return async (resource, init) => {
    const write = await readWrite(resource, init);
    if (!write || write.signal?.aborted) return settings.fetch(resource, init);

    const doubtedBefore = doubted.delete(write.key);
    const call = retry(write, settings);
    watchers.get(write.key)?.push(call);
    const { response, verdict, problems, cause, doubt } = await call;

    const inDoubt = doubt || doubtedBefore;
    // After an attempt that may have run, a refusal would pass for proof that nothing did, so it is not handed over.
    if (!response || (inDoubt && !answers.includes(verdict) && verdict !== "unpersisted")) {
      throw new UnknownOutcomeError(write.key, verdict === "lost", problems, cause);
    }
    if (inDoubt && verdict === "unpersisted") doubted.add(write.key);
    return response;
  };
}
