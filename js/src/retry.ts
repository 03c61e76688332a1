import { attempt, type Attempt } from "./attempt.js";
import type { Settings } from "./options.js";
import { retryAfter } from "./reply.js";
import type { Write } from "./write.js";

/** The last attempt of a call. */
export interface Ending extends Attempt {
  /** Whether work may have been done that the last reply does not answer for. */
  doubt: boolean;
}

/** Sends a write until a reply settles it, or until the attempts or the patience run out. It never throws. */
export async function retry(write: Write, settings: Settings): Promise<Ending> {
  // The wall clock goes on while the device sleeps, as the server's retention does.
  const deadline = Date.now() + settings.patienceMs;
  let doubt = false;
  for (let n = 1; ; n++) {
    const last = await attempt(write, settings);
    const partly = last.partly || (write.several && last.verdict !== "invalid" && last.verdict !== "unpersisted");
    doubt ||= partly || last.verdict === "unsettled" || last.verdict === "lost";
    const ending = { ...last, partly, doubt };

    const backoff = settings.delayMs * Math.min(2 ** (n - 1), 100) * (0.5 + Math.random());
    const wait = Math.max(backoff, last.response ? retryAfter(last.response.headers) : 0);
    const curable = last.verdict === "busy" || last.verdict === "unsettled";
    if (!curable || !write.repeats || n >= settings.attempts || Date.now() + wait >= deadline) return ending;

    await pause(wait, write.signal);
    if (write.signal?.aborted || Date.now() > deadline) return ending;
    // An unread body holds its connection. Not every fetch gives a body that can be cancelled.
    const body = last.response?.body;
    if (body && "cancel" in body) body.cancel().catch(() => undefined);
  }
}

function pause(ms: number, signal: Write["signal"]): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener("abort", end);
    if (signal?.aborted) end();
  });
}
