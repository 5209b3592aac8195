// What this browser remembers. A key that belongs to a task ends with the task's id.

/** @param {string} key */
export function recall(key) {
  return JSON.parse(localStorage.getItem(key) ?? "null");
}

/**
 * @param {string} key
 * @param {unknown} value `undefined` forgets it.
 */
export function remember(key, value) {
  // Past the browser's quota nothing is stored, and an older value would mislead.
  localStorage.removeItem(key);
  try {
    if (value !== undefined) localStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

/** @param {string} task */
export function forgetTask(task) {
  for (const key of Object.keys(localStorage)) if (key.endsWith(` ${task}`)) remember(key, undefined);
  keepObject(`files ${task}`, undefined);
}

/**
 * For what is no JSON, such as a key or a file.
 * @param {string} key
 */
export const keptObject = (key) => inStore("readonly", (store) => store.get(key)).catch(() => undefined);

/**
 * @param {string} key
 * @param {unknown} value `undefined` forgets it.
 * @returns {Promise<boolean>} Whether that worked.
 */
export const keepObject = (key, value) =>
  inStore("readwrite", (store) => (value === undefined ? store.delete(key) : store.put(value, key))).then(
    () => true,
    () => false,
  );

/** @type {Promise<IDBDatabase> | undefined} */
let database;

/**
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest} use
 * @returns {Promise<any>}
 */
async function inStore(mode, use) {
  database ??= new Promise((resolve, reject) => {
    const opening = indexedDB.open("lanes");
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  const transaction = (await database).transaction("keys", mode);
  const request = use(transaction.objectStore("keys"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}
