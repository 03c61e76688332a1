import { isObject, membersOf, parse } from "./json.js";
import type { Outcome } from "./outcome.js";
import type { IntentStorage } from "./storage.js";

/** An intent as it is saved. Later releases must be able to read it. */
export interface Saved<Input, Result> {
  outcome: Outcome<Input, Result>;
  /** When the key was first sent, in Unix milliseconds by this device's clock. */
  firstSentAt: number;
  /** Set if the write was sent in a way that did not show its key, so that it must never be sent again. */
  unkeyed?: true;
  /** Set while the key is being sent again. It changes the item, so a tab that is still on the first send cannot save a refusal. */
  resent?: true;
}

/** An intent's item in storage, for the length of one turn. */
export interface Slot<Input, Result> {
  /** Throws if the item cannot be read, because taking it for absent could run its write again. */
  read(): Saved<Input, Result> | undefined;
  /** Saves or removes the intent. It returns false, and changes nothing, if another tab has changed the item during this turn. */
  write(saved: Saved<Input, Result> | undefined): Promise<boolean>;
}

const format = 1;

/** The last turn that was asked for under each name. It orders the callers in one page or process, which may have no Web Locks. */
const turns = new Map<string, Promise<unknown>>();

/** Runs `work` on an intent's item, after all who asked before it have finished. */
export async function takeTurn<Input, Result, T>(
  storage: IntentStorage,
  intent: string,
  work: (slot: Slot<Input, Result>) => Promise<T>,
): Promise<T> {
  const name = `gqlonce/${intent}`;
  const run = async () => work(await open(storage, name));
  const locks = (globalThis as { navigator?: { locks?: LockManager } }).navigator?.locks;
  const start = async () => (locks ? await locks.request(name, run) : run());
  const turn = (turns.get(name) ?? Promise.resolve()).then(start, start);
  turns.set(name, turn);
  try {
    return await turn;
  } finally {
    if (turns.get(name) === turn) turns.delete(name);
  }
}

async function open<Input, Result>(storage: IntentStorage, name: string): Promise<Slot<Input, Result>> {
  let text = (await storage.getItem(name)) ?? null;
  return {
    read() {
      if (text === null) return undefined;
      const { format: found, ...saved } = membersOf(parse(text));
      if (found === format && isObject(saved.outcome) && typeof saved.outcome.key === "string" && typeof saved.firstSentAt === "number") {
        return saved as unknown as Saved<Input, Result>;
      }
      throw new Error(`gqlonce: ${name} in storage is damaged or comes from a later release, and its write may have run`);
    },
    async write(saved) {
      const value = saved ? JSON.stringify({ format, ...saved }) : null;
      if (storage.replaceItem) {
        if (!(await storage.replaceItem(name, text, value))) return false;
      } else await (value === null ? storage.removeItem(name) : storage.setItem(name, value));
      text = value;
      return true;
    },
  };
}
