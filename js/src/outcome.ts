import type { Problem } from "./problem.js";
import type { Ending } from "./retry.js";

/** What became of an intent. Only `refused` means that nothing ran. */
export type Outcome<Input, Result> = {
  /** The input that this outcome is about. It is an earlier one if the latest was not sent. */
  input: Input;
  /** The idempotency key, for looking the write up on the server. */
  key: string;
} & State<Result>;

export type State<Result> =
  /** It ran. The intent gives this result, and sends nothing more, until it is reset. */
  | { state: "done"; result: Result }
  /** It ran, but the server cannot give the result. The intent sends nothing more until it is reset. */
  | { state: "ran" }
  /** Nothing ran. Submit again, with corrected input if need be. */
  | { state: "refused"; problems: Problem[] }
  /** It was answered with errors, and may have had effects. A further submit keeps the key, so the server decides what runs. */
  | { state: "failed"; problems: Problem[] }
  /** It may have run. Resume it, unless `final` says that this will not help: then find out by other means. */
  | { state: "unknown"; final: boolean; problems: Problem[]; cause?: unknown };

/** How the application's `send` function ended. */
export type Sent<Result> = { result: Result } | { cause: unknown };

/** Concludes from the last call of a send. `doubt` says whether anything before its last reply may have run. */
export function conclude<Result>(last: Ending, doubt: boolean, sent: Sent<Result>, refusals: readonly string[]): State<Result> {
  const { verdict, problems } = last;
  const unknown = (final: boolean): State<Result> => ({ state: "unknown", final, problems, ...("cause" in sent && sent) });
  switch (verdict) {
    case "succeeded":
      return "result" in sent ? { state: "done", result: sent.result } : unknown(false);
    case "ran":
      return { state: "ran" };
    case "failed":
      return { state: !doubt && problems.every(({ code }) => refusals.includes(code)) ? "refused" : "failed", problems };
    case "invalid":
      return { state: doubt ? "failed" : "refused", problems };
    case "refused":
    case "unpersisted":
    case "busy":
      return doubt ? unknown(false) : { state: "refused", problems };
    case "unsettled":
      return unknown(false);
    case "reused":
    case "lost":
      return unknown(true);
  }
}
