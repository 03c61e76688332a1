export type JSONObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JSONObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Returns an object as it is, and an empty one for any other value. */
export const membersOf = (value: unknown): JSONObject => (isObject(value) ? value : {});

/** Returns undefined for text that is not JSON. */
export function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Returns a value as it will be after it has been saved and read again. */
export const asSaved = <T>(value: T): T => (JSON.parse(JSON.stringify({ value })) as { value: T }).value;

/** Compares two values as JSON, whatever the order of their members. */
export function same(a: unknown, b: unknown): boolean {
  const sorted = (_: string, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([x], [y]) => (x < y ? -1 : 1))) : value;
  return JSON.stringify(a, sorted) === JSON.stringify(b, sorted);
}

export const namesJSON = (contentType: string | null): boolean => /^[^;]*[/+]json\s*(;|$)/i.test(contentType ?? "");
