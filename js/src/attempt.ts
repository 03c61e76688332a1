import { namesJSON } from "./json.js";
import type { Settings } from "./options.js";
import { judge, type Reply } from "./reply.js";
import type { Write } from "./write.js";

/** What came of sending a write once: a response, or the cause of there being none. */
export interface Attempt extends Reply {
  response?: Response;
  cause?: unknown;
}

/** Sends a write once. It never throws. */
export async function attempt(write: Write, settings: Settings): Promise<Attempt> {
  // React Native has neither AbortSignal.any nor AbortSignal.timeout, so the two signals are joined by hand.
  const controller = new AbortController();
  const abort = () => {
    controller.abort(write.signal?.reason ?? new Error("the attempt was given up before its reply came"));
  };
  write.signal?.addEventListener("abort", abort, { once: true });
  const timer = write.repeats ? setTimeout(abort, settings.attemptTimeoutMs) : undefined;
  let streaming = false;
  try {
    const response = await settings.fetch(...write.copy(controller.signal));
    streaming = !namesJSON(response.headers.get("Content-Type")) && !write.graphQL;
    const text = streaming ? undefined : await response.text();
    return { ...judge(response, text, write.graphQL), response: text === undefined ? response : refilled(response, text) };
  } catch (cause) {
    // fetch does not say whether a request left before it failed, so any failure may have run.
    return { verdict: "unsettled", problems: [], partly: false, cause };
  } finally {
    clearTimeout(timer);
    // The caller's signal must still be able to stop a body that has not been read.
    if (!streaming) write.signal?.removeEventListener("abort", abort);
  }
}

/** Returns a response like one whose body has been read, with the body put back. */
function refilled(response: Response, text: string): Response {
  const { status, statusText, headers, url, redirected } = response;
  if (status === 0) return response;
  const copy = new Response(text || null, { status, statusText, headers });
  return Object.defineProperties(copy, { url: { value: url }, redirected: { value: redirected } });
}
