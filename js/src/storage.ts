type Eventually<T> = T | Promise<T>;

/** Where intents are saved. `browserStorage()`, `localStorage` and React Native's `AsyncStorage` all fit. */
export interface IntentStorage {
  /** Returns null or undefined if there is no such item. */
  getItem(name: string): Eventually<string | null | undefined>;
  /** Must throw if the value was not saved. */
  setItem(name: string, value: string): Eventually<unknown>;
  removeItem(name: string): Eventually<unknown>;
  /**
   * Sets an item, or removes it if `value` is null, only if it is still `expected`, in one atomic step. It reports whether
   * it did. Storage needs this if it is shared by processes, or by tabs that have no Web Locks.
   */
  replaceItem?(name: string, expected: string | null, value: string | null): Eventually<boolean>;
}

const table = "intents";

/** Returns storage in IndexedDB. Unlike `localStorage`, it shows every tab the same value, and is on disk when a write returns. */
export function browserStorage(database = "gqlonce"): Required<IntentStorage> {
  /** Returns the item as it was. `change` gives its new value, null to remove it, or undefined to leave it. */
  async function update(name: string, change: (old: string | null) => string | null | undefined): Promise<string | null> {
    const db = await open(database);
    try {
      return await new Promise((resolve, reject) => {
        const transaction = db.transaction(table, "readwrite", { durability: "strict" });
        const items = transaction.objectStore(table);
        const read = items.get(name) as IDBRequest<string | undefined>;
        read.onsuccess = () => {
          const value = change(read.result ?? null);
          if (value === null) items.delete(name);
          else if (value !== undefined) items.put(value, name);
        };
        transaction.oncomplete = () => {
          resolve(read.result ?? null);
        };
        transaction.onabort = () => {
          reject(transaction.error ?? new Error("gqlonce: IndexedDB aborted the transaction"));
        };
      });
    } finally {
      db.close();
    }
  }
  return {
    getItem: (name) => update(name, () => undefined),
    setItem: (name, value) => update(name, () => value),
    removeItem: (name) => update(name, () => null),
    replaceItem: async (name, expected, value) => (await update(name, (old) => (old === expected ? value : undefined))) === expected,
  };
}

function open(database: string): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(database);
    request.onupgradeneeded = () => request.result.createObjectStore(table);
    request.onsuccess = () => {
      resolve(request.result);
    };
    request.onerror = () => {
      reject(request.error ?? new Error("gqlonce: IndexedDB could not be opened"));
    };
  });
}
