// The console's page for one key: its versions, and what can be done to them.

import { keyPath } from "./api.js";
import { fromBase64, utf8 } from "./bytes.js";
import { button, facts, h } from "./dom.js";
import { download } from "./download.js";
import { algorithmChoice, quantumBadge } from "./keys.js";
import { fingerprint, parsePem } from "./public-key.js";
import { api, isClassical, may, session } from "./session.js";
import { ask, badge, confirmByName, date, failure, load, stateBadge, table } from "./widgets.js";

/** @typedef {import("./api.js").Key} Key */
/** @typedef {import("./api.js").Version} Version */

/** @param {string} name */
export function keyPage(name) {
  const [region, messages, heading] = [h("div"), h("div"), h("h1", {}, name)];
  const show = () => load(region, async () => describe(await api(keyPath(name))));
  /** @type {(action: string, body: object) => Promise<void>} */
  const change = async (action, body) => {
    await api(`${keyPath(name)}/${action}`, body);
    messages.replaceChildren();
    show().then(() => heading.focus());
  };
  /** @param {Promise<void>} work */
  const report = (work) => work.catch((error) => messages.replaceChildren(failure(error)));

  /** @param {number} version */
  async function downloadPublicKey(version) {
    const { pem, public_key } = await api(`${keyPath(name)}/public-key?version=${version}`);
    const bytes = pem ? utf8(pem) : fromBase64(public_key);
    download({ name: `${name}-v${version}.${pem ? "pem" : "raw"}`, bytes });
    const text = `The fingerprint of version ${version} is ${fingerprint(pem ? parsePem(pem)[0].der : bytes)}`;
    messages.replaceChildren(h("p", { role: "status" }, text));
  }

  /** @param {Key} key */
  function rotate(key) {
    // A version that does not sign yet may already have another algorithm than the current one.
    const newest = (key.versions.findLast((it) => !it.verify_only) ?? key).algorithm;
    const offered = session.algorithms.filter(
      (it) =>
        it.purposes.includes(key.purpose) &&
        (it.tier === "standard" || it.name === newest || session.grants.includes("admin")),
    );
    const [algorithm, choice] = algorithmChoice(offered, newest);
    const effect =
      "Old versions keep verifying. With another algorithm, callers that send a digest or verify offline may need a change.";
    ask(`Rotate ${name}`, "Rotate", [h("p", {}, effect), choice], () =>
      change("rotate", { algorithm: algorithm.value === newest ? "" : algorithm.value }),
    );
  }

  /**
   * The buttons that change the state of a key, or of one of its versions.
   * @type {(key: Key, version?: Version) => import("./dom.js").Child[]}
   */
  function stateButtons(key, version) {
    const { state } = version ?? key;
    if (!may("manage", name) || (version && /^(pending_)?destr/.test(key.state))) return [];
    const body = { version: version?.version ?? 0 };
    const what = version ? `version ${version.version} of ${name}` : name;
    /** @type {(verb: string, effect: string) => HTMLElement} */
    const confirmed = (verb, effect) =>
      button(
        verb,
        () => confirmByName(verb, what, name, effect, () => change(verb.toLowerCase(), body)),
        "danger",
      );
    /** @type {(text: string, action: string) => HTMLElement} */
    const direct = (text, action) => button(text, () => report(change(action, body)));
    const kept = version ? [version] : key.versions.filter((it) => it.state !== "destroyed");
    const isCompromised = kept.every((it) => it.compromised);
    return [
      state === "enabled" &&
        confirmed("Disable", "It will neither sign nor verify until it is enabled."),
      state === "disabled" && !isCompromised && direct("Enable", "enable"),
      /abled$/.test(state) &&
        !key.protected &&
        confirmed(
          "Destroy",
          "It stops working now, and is erased for good after the server's waiting period.",
        ),
      state === "pending_destruction" && direct("Cancel destruction", "cancel-destruction"),
    ];
  }

  /** @param {Key} key */
  function describe(key) {
    const row = (/** @type {Version} */ it) => [
      `${it.version}${it.version === key.current_version ? " (current)" : ""}${it.verify_only ? " (verifies only)" : ""}`,
      h("span", {}, `${it.algorithm} `, isClassical(it.algorithm) && badge("classical")),
      date(it.created_at),
      it.compromised && it.state === "disabled" ? badge("compromised") : stateBadge(it),
      h(
        "div",
        { className: "actions" },
        key.state === "enabled" &&
          it.state === "enabled" &&
          button("Download public key", () => report(downloadPublicKey(it.version))),
        ...stateButtons(key, it),
      ),
    ];
    const mayRotate = may("manage", name) && /abled$/.test(key.state);
    return [
      h(
        "section",
        { className: "panel", ariaLabel: "The key" },
        key.warning && h("p", { className: "notice" }, key.warning),
        facts({
          Algorithm: key.algorithm,
          Strength: quantumBadge(key),
          State: stateBadge(key),
          Purpose: key.purpose,
          Published: key.published
            ? h("a", { href: `../?key=${name}`, target: "_blank" }, "Yes: anyone can verify")
            : "No",
          Protected: key.protected && "It cannot be destroyed",
        }),
        h(
          "div",
          { className: "actions" },
          mayRotate && button("Rotate", () => rotate(key), "primary"),
          ...stateButtons(key),
        ),
      ),
      h("h2", {}, "Versions"),
      table(
        ["Version", "Algorithm", "Created", "State", "Actions"],
        key.versions.toReversed().map(row),
      ),
    ];
  }

  show();
  return [heading, messages, region];
}
