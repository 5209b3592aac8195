// The token, which the page never sends: it checks the gateway's proof with it, and signs each call.
// It is kept as a key that no script can read back.

import { notice } from "./controls.js";
import { keepObject, keptObject, recall } from "./storage.js";

/** @type {Promise<CryptoKey> | undefined} From a link. It is kept only once a gateway has proved it. */
let offered;

/** @param {string} token */
export function offer(token) {
  offered = toKey(token);
}

/**
 * How to sign a call, if the proof shows that whoever made it has the token.
 * @param {string} challenge
 * @param {{ ticket: string, proof: string }} welcome
 * @returns {Promise<((path: string, body: string) => Promise<string>) | undefined>}
 */
export async function signer(challenge, { ticket, proof }) {
  const key = await provenKey(async (key) => proof === (await sign(key, "gateway", ticket, challenge)));
  if (!key) return undefined;
  return async (path, body) => `Signed ${ticket} ${await sign(key, "page", ticket, path, body)}`;
}

/** @param {(key: CryptoKey) => Promise<boolean>} isProven */
async function provenKey(isProven) {
  // Another link may be opened meanwhile, and its token must have its turn.
  const tried = offered;
  const candidate = await tried;
  if (candidate && (await isProven(candidate))) {
    // A browser that can store nothing still has it until the page is closed.
    if ((await keep(candidate)) && offered === tried) offered = undefined;
    return candidate;
  }
  const key = await kept();
  if (!key || !(await isProven(key))) return undefined;
  if (candidate) notice("The link's token is wrong. The page goes on with the one that it had.");
  if (offered === tried) offered = undefined;
  return key;
}

/** @param {string} token */
function toKey(token) {
  const bytes = new TextEncoder().encode(token);
  return crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
}

/**
 * @param {CryptoKey} key
 * @param {string[]} lines
 */
async function sign(key, ...lines) {
  const bytes = new TextEncoder().encode(`${lines.join("\n")}\n`);
  const signature = await crypto.subtle.sign("HMAC", key, bytes);
  return btoa(String.fromCharCode(...new Uint8Array(signature)));
}

/** @returns {Promise<CryptoKey | undefined>} */
async function kept() {
  // An earlier release stored it as text.
  const text = recall("token");
  if (!text) return keptObject("token");
  const key = await toKey(text);
  await keep(key);
  return key;
}

/**
 * @param {CryptoKey} key
 * @returns {Promise<boolean>} Whether it is stored.
 */
async function keep(key) {
  if (!(await keepObject("token", key))) return false;
  localStorage.removeItem("token");
  return true;
}
