// The console's forms, dialogs and lists.

import { button, fill, h, messageOf } from "./dom.js";
import { api } from "./session.js";

/** @typedef {import("./dom.js").Child} Child */

const ROWS_PER_PAGE = 25;

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => h("label", {}, label, control);

/** @param {Partial<HTMLInputElement>} [properties] */
export const textInput = (properties) =>
  h("input", {
    required: true,
    spellcheck: false,
    autocapitalize: "off",
    autocomplete: "off",
    ...properties,
  });

/** @param {string[]} choices */
export const options = (choices, chosen = "") =>
  choices.map((choice) => h("option", { selected: choice === chosen }, choice));

/** @param {number} seconds */
export const date = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} text */
export const badge = (text, isGood = false) =>
  h("span", { className: isGood ? "badge good" : "badge" }, text);

/** @param {{state: string, destroy_at?: number}} item */
export const stateBadge = ({ state, destroy_at }) =>
  badge(
    destroy_at ? `to be destroyed ${date(destroy_at)}` : state,
    /^(enabled|active)$/.test(state),
  );

/** @param {unknown} error */
export const failure = (error) => h("p", { className: "error", role: "alert" }, messageOf(error));

/**
 * A form that shows the error of its action, and cannot be sent twice at once.
 * @type {(verb: string, fields: Child[], action: () => Promise<void>, other?: Child) => HTMLFormElement}
 */
export function form(verb, fields, action, other) {
  const [send, problem] = [h("button", { className: "primary" }, verb), h("div")];
  let isBusy = false;
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    problem.replaceChildren();
    await action().catch((error) => problem.append(failure(error)));
    isBusy = false;
  };
  return h(
    "form",
    { onsubmit },
    ...fields,
    problem,
    h("div", { className: "actions" }, send, other),
  );
}

/**
 * Opens a form in a dialog, which closes once the action has succeeded.
 * @type {(title: string, verb: string, fields: Child[], action: () => Promise<void>) => void}
 */
export function ask(title, verb, fields, action) {
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() });
  const close = () => dialog.close();
  fill(
    dialog,
    h("h2", {}, title),
    form(verb, fields, () => action().then(close), button("Cancel", close)),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Asks for a name before a step that stops others' work.
 * @type {(verb: string, what: string, name: string, effect: string, action: () => Promise<void>) => void}
 */
export function confirmByName(verb, what, name, effect, action) {
  const typed = textInput();
  ask(
    `${verb} ${what}?`,
    verb,
    [h("p", {}, effect), field(`Type ${name} to confirm`, typed)],
    async () => {
      if (typed.value.trim() !== name) throw new Error(`That is not the name ${name}.`);
      await action();
    },
  );
}

/** @type {(headings: string[], rows: Child[][]) => HTMLElement} */
export function table(headings, rows) {
  /** @type {(content: Child, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const element = h("td", {}, content);
    element.dataset.label = headings[column];
    return element;
  };
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map((row) => h("tr", {}, ...row.map(cell)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...body));
}

/**
 * Makes a region show that it is loading, and then its content or its failure.
 * @type {(region: HTMLElement, make: () => Promise<Child[]>) => Promise<void>}
 */
export async function load(region, make) {
  const waiting = h("p", { className: "hint", role: "status" }, "Loading…");
  const hadFocus = region.contains(document.activeElement);
  region.replaceChildren(waiting);
  const content = await make().catch((error) => [
    failure(error),
    button("Try again", () => load(region, make)),
  ]);
  // A newer load may have taken the region.
  if (waiting.parentNode !== region) return;
  fill(region, ...content);
  if (hadFocus) region.querySelector("button")?.focus();
}

/**
 * Shows pages of the keys or tokens that pass a filter. The API has no search, so this reads on
 * until it has a page of them.
 * @template Item
 * @param {HTMLElement} region
 * @param {"keys" | "tokens"} kind
 * @param {{passes: (item: Item) => boolean, headings: string[], row: (item: Item) => Child[]}} view
 */
export function showList(region, kind, { passes, headings, row }) {
  /** @type {Item[]} */
  const found = [];
  /** @type {string | null} */
  let next = "";
  /** @param {number} start */
  const showFrom = (start) =>
    load(region, async () => {
      const end = start + ROWS_PER_PAGE;
      while (next !== null && found.length <= end) {
        const reply = await api(`v1/${kind}?page_size=250&page_token=${encodeURIComponent(next)}`);
        found.push(...reply[kind].filter(passes));
        next = reply.next_page_token || null;
      }
      if (found.length === 0) return [h("p", { role: "status" }, `No ${kind} to show.`)];
      const paging = h(
        "div",
        { className: "actions" },
        found.length > end && button("Next page", () => showFrom(end)),
        start > 0 && button("Previous page", () => showFrom(start - ROWS_PER_PAGE)),
      );
      return [table(headings, found.slice(start, end).map(row)), paging];
    });
  showFrom(0);
}
