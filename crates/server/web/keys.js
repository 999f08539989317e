// The console's list of keys, and its form for a new one.

import { button, fill, h } from "./dom.js";
import { api, isClassical, may, session } from "./session.js";
import { ask, badge, field, options, showList, stateBadge, textInput } from "./widgets.js";

/** @typedef {import("./api.js").Key} Key */

/** A version that is enabled can be forged, even if it no longer signs. */
const classicalVersions = (/** @type {Key} */ key) =>
  key.versions.filter((it) => it.state === "enabled" && isClassical(it.algorithm)).length;

/** @param {Key} key */
export function quantumBadge(key) {
  if (isClassical(key.algorithm)) return badge("classical");
  const count = classicalVersions(key);
  if (count > 0) return badge(`${count} classical ${count === 1 ? "version" : "versions"}`);
  return badge("post-quantum", true);
}

/**
 * A choice of algorithm, and the warning of the one that is chosen.
 * @type {(algorithms: import("./session.js").Algorithm[], first: string) => [HTMLSelectElement, HTMLElement]}
 */
export function algorithmChoice(algorithms, first) {
  const select = h(
    "select",
    {},
    ...options(
      algorithms.map(({ name }) => name),
      first,
    ),
  );
  const warning = h("p", { className: "notice" });
  const warn = () => {
    warning.textContent = algorithms[select.selectedIndex]?.warning ?? "";
    warning.hidden = !warning.textContent;
  };
  select.addEventListener("change", warn);
  warn();
  return [select, h("div", {}, field("Algorithm", select), warning)];
}

export function keysPage() {
  const [list, search] = [h("div"), textInput({ type: "search", required: false })];
  const onlyClassical = h("input", { type: "checkbox" });
  const show = () =>
    showList(list, "keys", {
      passes: (/** @type {Key} */ key) =>
        key.name.toLowerCase().includes(search.value.trim().toLowerCase()) &&
        (!onlyClassical.checked || classicalVersions(key) > 0),
      headings: ["Name", "Algorithm", "Version", "Purpose", "State", "Strength"],
      row: (key) => [
        h("a", { href: `#keys/${key.name}` }, key.name),
        key.algorithm,
        String(key.current_version),
        key.purpose,
        stateBadge(key),
        quantumBadge(key),
      ],
    });
  let timer = 0;
  search.oninput = () => {
    clearTimeout(timer);
    timer = window.setTimeout(show, 200);
  };
  onlyClassical.onchange = show;
  show();
  return [
    h(
      "div",
      { className: "row spread" },
      h("h1", {}, "Keys"),
      may("manage") && button("Create a key", create, "primary"),
    ),
    field("Search by name", search),
    h(
      "label",
      { className: "choice" },
      onlyClassical,
      "Only keys with an enabled classical version",
    ),
    list,
  ];
}

function create() {
  const [name, purpose, published] = [textInput(), h("select"), h("input", { type: "checkbox" })];
  const [algorithm, algorithmField] = algorithmChoice(session.algorithms, "ML-DSA-65");
  const offerPurposes = () =>
    fill(purpose, ...options(session.algorithms[algorithm.selectedIndex].purposes, purpose.value));
  algorithm.addEventListener("change", offerPurposes);
  offerPurposes();
  name.oninput = () => {
    published.disabled = !may("admin", name.value.trim());
    published.checked &&= !published.disabled;
  };
  const fields = [
    field("Name", name),
    algorithmField,
    field("Purpose", purpose),
    may("admin") &&
      h("label", { className: "choice" }, published, "Publish it, so that anyone can verify"),
  ];
  ask("Create a key", "Create", fields, async () => {
    const key = await api("v1/keys", {
      name: name.value.trim(),
      algorithm: algorithm.value,
      purpose: purpose.value,
      published: published.checked,
    });
    location.hash = `keys/${key.name}`;
  });
}
