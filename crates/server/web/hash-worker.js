// Hashes a file off the page's thread. It posts the share that is done, and then the digest.

import { read } from "./bytes.js";
import { Hash } from "./hash.js";

const PIECE_BYTES = 4 << 20;

/** @param {MessageEvent<{name: string, prefix: Uint8Array, file: File}>} event */
self.onmessage = async ({ data: { name, prefix, file } }) => {
  try {
    const hash = new Hash(name).update(prefix);
    for (let offset = 0; offset < file.size; offset += PIECE_BYTES) {
      self.postMessage({ share: offset / file.size });
      hash.update(await read(file.slice(offset, offset + PIECE_BYTES)));
    }
    self.postMessage({ digest: hash.finish() });
  } catch {
    self.postMessage({ error: `${file.name} cannot be read. If it has changed, choose it again.` });
  }
};
