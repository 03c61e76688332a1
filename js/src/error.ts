import type { Problem } from "./problem.js";

/** A keyed write ended without an answer, and may have run. Send it again only under the same key. */
export class UnknownOutcomeError extends Error {
  override readonly name = "UnknownOutcomeError";

  constructor(
    readonly key: string,
    /** Whether the server said that it cannot learn the outcome either, so that a retry will not help. */
    readonly final: boolean,
    /** The errors in the last reply, if there was one. */
    readonly problems: readonly Problem[],
    /** Why the last attempt got no reply, if it got none. */
    override readonly cause?: unknown,
  ) {
    const reason = problems[0]?.message ?? (cause instanceof Error ? cause.message : "it got no answer");
    super(`gqlonce: the write with key ${key} may have run: ${reason}`);
  }
}
