export { UnknownOutcomeError } from "./error.js";
export type { Intent, IntentOptions, Send } from "./intent.js";
export { createOnce, type Once } from "./once.js";
export type { Options } from "./options.js";
export type { Outcome } from "./outcome.js";
export type { Problem } from "./problem.js";
export { browserStorage, type IntentStorage } from "./storage.js";
