import type { Watchers } from "./fetch.js";
import { asSaved, same } from "./json.js";
import { memoryIn, newKey, replacementKey, stopwatch } from "./key.js";
import { conclude, type Outcome, type Sent, type State } from "./outcome.js";
import type { Ending } from "./retry.js";
import { takeTurn, type Saved, type Slot } from "./slot.js";
import type { IntentStorage } from "./storage.js";
import { keyHeader } from "./write.js";

/**
 * Sends one write through the `fetch` of the same `createOnce`, with `headers` among its headers, and returns its result
 * as JSON data. It need not handle errors, because the intent reads the reply itself, but it must throw if it sent nothing.
 */
export type Send<Input, Result> = (input: Input, request: { headers: Record<string, string>; key: string }) => Promise<Result>;

export interface IntentOptions<Input, Result> {
  /** Names the write, such as `checkout/${userId}/${cartId}`. A key protects only the user who sent it, so include the user. */
  name: string;
  storage: IntentStorage;
  send: Send<Input, Result>;
  /** The codes of your resolvers' errors which mean that nothing changed. They give `refused` in place of `failed`. */
  refusals?: readonly string[];
}

/** One write that a user intends, such as paying for a cart. It runs at most once until it is reset. */
export interface Intent<Input, Result> {
  /**
   * Saves the input, which must be JSON data, with a key, and then sends it. If the write has finished, or if other input
   * is still waiting for its answer, it sends nothing and returns that outcome. If storage fails, it throws and sends nothing.
   */
  submit: (input: Input) => Promise<Outcome<Input, Result>>;
  /** Returns the saved outcome, if there is one. It first sends the write again if that outcome is unknown. */
  resume: () => Promise<Outcome<Input, Result> | undefined>;
  /**
   * Forgets the write, so that the next submit is a new one, and reports whether it did. It keeps a write that is
   * `failed` or `unknown` unless `force` is set, because a new one could repeat its effects.
   */
  reset: (options?: { force?: boolean }) => Promise<boolean>;
}

/** This is enough for a wrong clock and a loss in one call. A server that refuses every date must not be asked for ever. */
const mostReplacements = 2;

export function createIntent<Input, Result>(options: IntentOptions<Input, Result>, watchers: Watchers): Intent<Input, Result> {
  const { name, storage, send, refusals = [] } = options;
  if (!name) throw new TypeError("gqlonce: an intent needs a name");
  let timed: { key: string; elapsed: () => number } | undefined;

  /** Runs `work` in its turn, and again for as long as it returns null to say that another tab overtook it. */
  async function inTurn<T>(work: (slot: Slot<Input, Result>) => Promise<T | null>): Promise<T> {
    for (;;) {
      const result = await takeTurn(storage, name, work);
      if (result !== null) return result;
    }
  }

  /** Calls `send`, and returns how it and each of its calls under the key ended. */
  async function watch(input: Input, key: string): Promise<{ sent: Sent<Result>; endings: Ending[] }> {
    const calls: Promise<Ending>[] = [];
    watchers.set(key, calls);
    let sent: Sent<Result>;
    try {
      sent = { result: asSaved(await send(asSaved(input), { headers: { [keyHeader]: key }, key })) };
    } catch (cause) {
      sent = { cause };
    }
    const endings = await Promise.all(calls);
    watchers.delete(key);
    return { sent, endings };
  }

  async function run(slot: Slot<Input, Result>, input: Input, saved?: Saved<Input, Result>): Promise<Outcome<Input, Result> | null> {
    // A browser can send a request twice unseen, so even a refused write keeps its key: the server then knows any copy that ran.
    let key = saved?.outcome.key ?? newKey();
    let doubtedSince = saved?.outcome.state === "refused" ? undefined : saved?.firstSentAt;

    for (let replacements = 0; ; replacements++) {
      const firstSentAt = doubtedSince ?? Date.now();
      if (timed?.key !== key || doubtedSince === undefined) timed = { key, elapsed: stopwatch(firstSentAt) };
      const save = (state: State<Result>, marks?: { unkeyed: true } | { resent: true }) =>
        slot.write({ outcome: { ...state, ...("cause" in state && { cause: undefined }), input, key }, firstSentAt, ...marks });
      const waiting = { state: "unknown" as const, final: false, problems: [] };
      const finish = async (state: State<Result>) => {
        // If this cannot be saved, the intent stays unknown under its key, and resuming it gets the answer again.
        const overtaken = !(await save(state).catch(() => true));
        // Another tab has sent the key meanwhile, and its copy may have run.
        return { ...(overtaken && state.state === "refused" ? { ...waiting, problems: state.problems } : state), input, key };
      };

      if (!(await save(waiting, doubtedSince === undefined ? undefined : { resent: true }))) return null;
      const { sent, endings } = await watch(input, key);
      const last = endings[endings.length - 1];
      if (!last && "cause" in sent) return { ...waiting, ...sent, input, key };
      if (!last) {
        await save({ ...waiting, final: true }, { unkeyed: true });
        throw new Error(`gqlonce: the intent ${name} saw no write with its key. Its send must pass on the headers, and use the fetch of the same createOnce`);
      }

      // A server can store a refusal as the key's answer. Nothing has run then, and corrected input needs a new key.
      if (saved?.outcome.state === "refused" && saved.outcome.key === key && holdsAnotherFailure(last)) {
        key = newKey();
        continue;
      }

      const memory = last.partly ? undefined : memoryIn(last.problems, key);
      if (!memory) return finish(conclude(last, doubtedSince !== undefined || endings.some(({ doubt }) => doubt), sent, refusals));
      const replacement = replacementKey(memory, timed.elapsed());
      if (replacement === undefined) return finish({ state: "unknown", final: true, problems: last.problems });
      if (replacements >= mostReplacements) return finish({ state: "refused", problems: last.problems });
      [key, doubtedSince] = [replacement, undefined];
    }
  }

  return {
    async submit(given) {
      const input = asSaved(given);
      return inTurn(async (slot) => {
        const saved = slot.read();
        if (saved && !maySend(saved, input)) return saved.outcome;
        // A server compares HTTP bodies by their bytes, so equal input keeps the order of members that it was sent in.
        return run(slot, saved && same(saved.outcome.input, input) ? saved.outcome.input : input, saved);
      });
    },
    resume: () =>
      inTurn(async (slot) => {
        const saved = slot.read();
        return saved?.outcome.state === "unknown" && !saved.unkeyed ? run(slot, saved.outcome.input, saved) : saved?.outcome;
      }),
    reset: ({ force = false } = {}) =>
      takeTurn(storage, name, async (slot) => {
        const state = force ? undefined : slot.read()?.outcome.state;
        return state !== "unknown" && state !== "failed" && slot.write(undefined);
      }),
  };
}

const holdsAnotherFailure = ({ verdict, partly, problems }: Ending) =>
  verdict === "reused" && !partly && problems.every(({ details }) => details.state === "failed");

function maySend<Input>({ outcome, unkeyed }: Saved<Input, unknown>, input: Input): boolean {
  if (unkeyed || outcome.state === "done" || outcome.state === "ran") return false;
  // Only the input that was sent can fetch its answer, so it is not replaced while an answer may still come.
  return outcome.state !== "unknown" || outcome.final || same(outcome.input, input);
}
