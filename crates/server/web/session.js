// The console's token, which is only ever in this module's memory, and what its grants allow.
// The server decides; these checks only keep the console from offering what it would refuse.

import { call } from "./api.js";

/** @typedef {{name: string, tier: string, purposes: string[], warning: string}} Algorithm */

let token = "";

/** @type {{name: string, grants: string[], expires_at: number, algorithms: Algorithm[]}} */
export const session = { name: "", grants: [], expires_at: 0, algorithms: [] };

/** @param {string} text */
export async function signIn(text) {
  if (!/^[!-~]+$/.test(text)) throw new Error("A token has only ASCII characters, and no spaces.");
  const { name, grants, expires_at } = await call("v1/whoami", { token: text });
  const { algorithms } = await call("v1/algorithms", { token: text });
  token = text;
  Object.assign(session, { name, grants, expires_at, algorithms });
}

/** @type {(path: string, body?: object) => Promise<any>} */
export const api = (path, body) => call(path, { body, token });

/**
 * Whether the token allows an action on a key or, without one, on any key.
 * @type {(action: string, key?: string) => boolean}
 */
export function may(action, key) {
  return session.grants.some((grant) => {
    const [granted, pattern = "*"] = grant.split(":");
    const matches = pattern.endsWith("*") ? key?.startsWith(pattern.slice(0, -1)) : key === pattern;
    return (granted === action || granted === "admin") && (key === undefined || matches);
  });
}

/** @param {string} algorithm */
export const isClassical = (algorithm) =>
  session.algorithms.some(({ name, tier }) => name === algorithm && tier === "classical");
