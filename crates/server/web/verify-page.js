// The page for verifying: its form, and how a verdict is shown.

import { asText, read } from "./bytes.js";
import { button, facts, fill, find, h, messageOf } from "./dom.js";
import { download } from "./download.js";
import { parseDer, toPem } from "./public-key.js";
import { verifyFile, verifyJwt } from "./verify.js";

const MAX_KEY_FILE_BYTES = 1 << 20;
const HEADINGS = {
  valid: "✓ Valid",
  invalid: "✗ Not valid",
  upload: "This check needs an upload",
  unknown: "Could not be judged",
};

const form = find("#form", HTMLFormElement);
const output = find("#verdict", HTMLElement);
const working = find("#working", HTMLElement);
const progress = find("progress", HTMLProgressElement);
const input = (/** @type {string} */ name) => find(`input[name=${name}]`, HTMLInputElement);
const value = (/** @type {string} */ name) => String(new FormData(form).get(name));
const usesName = () => value("subject") === "jwt" || value("source") === "name";

let current = new AbortController();

/** Ends the check in progress and removes the verdict, which was about other inputs. */
function reset() {
  current.abort();
  current = new AbortController();
  output.replaceChildren();
  working.hidden = true;
  const shown = [value("subject"), usesName() ? "name" : "pem"];
  for (const part of form.querySelectorAll("[data-for]")) {
    part.toggleAttribute("hidden", !shown.includes(part.getAttribute("data-for") ?? ""));
  }
}

/** @param {Omit<import("./verify.js").Verdict, "kind"> & {kind: keyof typeof HEADINGS}} verdict */
function show({ kind, text, facts: known, command, keyFile }) {
  working.hidden = true;
  const card = h(
    "section",
    { className: `verdict ${kind}` },
    h("h2", {}, HEADINGS[kind]),
    h("p", {}, text),
    known && facts(known),
    kind === "upload" && button("Upload and verify", () => run(true), "primary"),
    command && h("p", { className: "hint" }, "To repeat the check offline:"),
    command && h("pre", {}, command),
    keyFile && button(`Download ${keyFile.name}`, () => download(keyFile)),
  );
  output.replaceChildren(card);
  card.scrollIntoView({ block: "nearest" });
}

/** @type {(mayUpload: boolean, signal: AbortSignal) => Promise<import("./verify.js").Verdict>} */
async function judge(mayUpload, signal) {
  const name = usesName() ? value("name").trim() : "";
  if (usesName() && !name) throw new Error("Give the name of the key.");
  if (value("subject") === "jwt") {
    if (!value("token").trim()) throw new Error("Paste the token.");
    return verifyJwt(name, value("token"), signal);
  }
  const [file, signature] = [input("file").files?.[0], input("signature").files?.[0]];
  if (!file || !signature) throw new Error("Choose the file and its signature.");
  const [context, hash, padding, encoding] = ["context", "hash", "padding", "encoding"].map(value);
  return verifyFile({
    file,
    signature,
    name,
    pem: value("pem"),
    options: { context, hash, padding, encoding },
    uploadLimit: Number(document.body.dataset.maxMessageBytes),
    mayUpload,
    signal,
    onProgress: (share) => progress.setAttribute("value", String(share)),
  });
}

/** @param {boolean} mayUpload */
async function run(mayUpload) {
  reset();
  const { signal } = current;
  progress.removeAttribute("value");
  working.hidden = false;
  try {
    const verdict = await judge(mayUpload, signal);
    if (!signal.aborted) show(verdict);
  } catch (error) {
    if (!signal.aborted) show({ kind: "unknown", text: messageOf(error) });
  }
}

/** Shows a key's file in the text box, so that the box is the one source of the key. */
async function loadKeyFile() {
  const [file, box] = [input("keyFile").files?.[0], find("[name=pem]", HTMLTextAreaElement)];
  if (!file) return;
  box.value = "";
  try {
    const bytes = await read(file.slice(0, MAX_KEY_FILE_BYTES));
    box.value = asText(bytes) ?? toPem(parseDer(bytes).der);
    reset();
  } catch {
    show({ kind: "unknown", text: `${file.name} is no public key or certificate in PEM or DER.` });
  }
}

/**
 * Chooses the field for a dropped file. A key is never dropped into place: whoever made the files
 * would then choose the key too.
 * @type {(name: string, names: string[]) => string}
 */
function fieldFor(name, names) {
  const extendsAnother = names.some((other) => name.startsWith(`${other}.`));
  return extendsAnother || /\.(sig|signature|p7s|asc|b64)$/i.test(name) ? "signature" : "file";
}

/** @param {DragEvent} event */
function drop(event) {
  const files = [...(event.dataTransfer?.files ?? [])];
  const isOnFileField = event.target instanceof HTMLInputElement && event.target.type === "file";
  if (isOnFileField || files.length === 0) return;
  event.preventDefault();
  find("[value=file]", HTMLInputElement).checked = true;
  reset();
  const names = files.map(({ name }) => name);
  const fields = names.map((name) => fieldFor(name, names));
  if (new Set(fields).size < files.length) {
    return show({ kind: "unknown", text: "Drop one file and its signature, or use the fields." });
  }
  for (const [index, file] of files.entries()) {
    const alone = new DataTransfer();
    alone.items.add(file);
    input(fields[index]).files = alone.files;
  }
}

/** Whoever made the link may not be the signer, so its key is used only once the user agrees. */
function suggestKey() {
  const name = new URLSearchParams(location.search).get("key");
  if (!name) return;
  const notice = find("#suggestion", HTMLElement);
  const accept = () => {
    input("name").value = name;
    input("name").focus();
    notice.hidden = true;
    reset();
  };
  const advice = ". Use it only if you expect that key to be the signer's. ";
  fill(
    notice,
    "The link suggests the key ",
    h("strong", {}, name),
    advice,
    button("Use this key", accept),
  );
  notice.hidden = false;
}

form.addEventListener("input", reset);
// Choosing the same path again replaces the file, and fires only this event.
form.addEventListener("cancel", reset);
input("keyFile").addEventListener("cancel", loadKeyFile);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run(false);
});
input("keyFile").addEventListener("change", loadKeyFile);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", drop);
suggestKey();
reset();
