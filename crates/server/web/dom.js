// Builds elements. A string always becomes a text node, so nobody's text can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  return fill(element, ...children);
}

/**
 * Replaces an element's children, if any are given.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  if (children.length > 0) {
    parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  }
  return parent;
}

/**
 * @template {Element} Found
 * @param {string} selector
 * @param {new () => Found} type
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`The page has no ${selector}.`);
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export const button = (text, onclick, className = "") =>
  h("button", { type: "button", onclick, className }, text);

/** @param {Record<string, Child>} entries Those without a value are left out. */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value);
  return h("dl", {}, ...known.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string[]} words */
export const shellCommand = (words) =>
  words
    .map((word) => (/^[\w./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
