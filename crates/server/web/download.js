// Saves bytes that the page holds as a file.

import { h } from "./dom.js";

/** @param {{name: string, bytes: Uint8Array}} file */
export function download({ name, bytes }) {
  const href = URL.createObjectURL(new Blob([bytes.slice()], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
