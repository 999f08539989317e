// The console's list of tokens, and its form for a new one.

import { button, fill, h } from "./dom.js";
import { api, session } from "./session.js";
import { ask, confirmByName, date, field, showList, stateBadge, textInput } from "./widgets.js";

/** @typedef {import("./api.js").Token} Token */

export function tokensPage() {
  const [list, secret] = [h("div"), h("div", { role: "status" })];
  const show = () =>
    showList(list, "tokens", {
      passes: () => true,
      headings: ["Name", "Grants", "Expires", "State", "Actions"],
      row: (/** @type {Token} */ token) => [
        token.name,
        token.grants.join(", "),
        token.expires_at ? date(token.expires_at) : "Never",
        stateBadge(token),
        token.state === "active" && button("Revoke", () => revoke(token.name), "danger"),
      ],
    });

  /** @param {string} name */
  function revoke(name) {
    confirmByName("Revoke", name, name, "The token stops working now, for good.", async () => {
      await api(`v1/tokens/${encodeURIComponent(name)}/revoke`, {});
      show();
    });
  }

  function create() {
    const [name, grants] = [textInput(), textInput({ placeholder: "sign:release-* verify:*" })];
    const endsWithMaker = !session.grants.includes("admin") && session.expires_at > 0;
    const days = textInput({
      type: "number",
      min: "1",
      max: "36500",
      value: endsWithMaker ? "" : "30",
      required: false,
    });
    const fields = [
      field("Name", name),
      field("Grants, separated by spaces", grants),
      field(
        `Days until it expires (empty ${endsWithMaker ? "to end with your token" : "for no limit"})`,
        days,
      ),
    ];
    ask("Create a token", "Create", fields, async () => {
      const made = await api("v1/tokens", {
        name: name.value.trim(),
        grants: grants.value.split(/[\s,]+/).filter(Boolean),
        ttl_seconds: 86400 * Number(days.value),
      });
      const card = h(
        "section",
        { className: "panel" },
        h("h2", {}, `The token ${made.name}`),
        h("p", {}, "Copy it now. It is shown only once."),
        h("pre", {}, made.token),
        button("I have copied it", () => secret.replaceChildren()),
      );
      fill(secret, card);
      show();
    });
  }

  show();
  const top = h(
    "div",
    { className: "row spread" },
    h("h1", {}, "Tokens"),
    button("Create a token", create, "primary"),
  );
  return [top, secret, list];
}
