// Calls the server's public HTTP API.

/**
 * @typedef {object} Version
 * @property {number} version
 * @property {string} algorithm
 * @property {string} state
 * @property {number} created_at
 * @property {number} destroy_at
 * @property {boolean} verify_only
 * @property {boolean} compromised
 *
 * @typedef {object} Key
 * @property {string} name
 * @property {string} algorithm
 * @property {string} purpose
 * @property {string} state
 * @property {string} warning
 * @property {number} current_version
 * @property {number} destroy_at
 * @property {boolean} published
 * @property {boolean} protected
 * @property {Version[]} versions
 *
 * @typedef {{name: string, grants: string[], state: string, expires_at: number}} Token
 * @typedef {{pem: string, public_key: string}} PublicKey
 */

/** The scripts are in `ui/`, so this keeps a proxy's path prefix. */
export const root = new URL("..", import.meta.url);

/** @param {string} name */
export function keyPath(name) {
  // A browser would resolve the names "." and "..", which no key has, to another route.
  if (name.startsWith(".")) throw new Error("A key's name begins with a letter or a digit.");
  return `v1/keys/${encodeURIComponent(name)}`;
}

/**
 * Sends a POST if there is a body, and a GET otherwise. It throws the server's message.
 * @param {string} path
 * @param {{body?: object, token?: string, signal?: AbortSignal}} [options]
 * @returns {Promise<any>}
 */
export async function call(path, { body, token, signal } = {}) {
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  if (body) headers.set("content-type", "application/json");
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(new URL(path, root), { ...request, cache: "no-store" }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const message = reply?.error?.message ?? `The reply (HTTP ${response.status}) is not the API's.`;
  throw new Error(message, { cause: response.status });
}
