// The console: signing in, and choosing the page from the address's fragment.

import { button, fill, find, h } from "./dom.js";
import { keyPage } from "./key.js";
import { keysPage } from "./keys.js";
import { may, session, signIn } from "./session.js";
import { signPage } from "./sign.js";
import { tokensPage } from "./tokens.js";
import { field, form, textInput } from "./widgets.js";

const [main, nav] = [find("main", HTMLElement), find("nav", HTMLElement)];

function showSignIn() {
  const token = textInput({ type: "password" });
  const enter = form("Sign in", [field("Token", token)], () =>
    signIn(token.value.trim()).then(show),
  );
  const note = "The token stays in this tab's memory, so reloading signs you out.";
  fill(nav, h("a", { href: "../" }, "Verify a signature"));
  fill(
    main,
    h(
      "div",
      { className: "narrow" },
      h("h1", {}, "Sign in"),
      h("p", { className: "hint" }, note),
      enter,
    ),
  );
  token.focus();
}

function show() {
  if (!session.name) return showSignIn();
  const [section, name] = location.hash.slice(1).split("/");
  const pages = [
    { id: "keys", title: "Keys", make: () => (name ? keyPage(name) : keysPage()) },
    ...(may("admin") ? [{ id: "tokens", title: "Tokens", make: tokensPage }] : []),
    ...(may("sign") ? [{ id: "sign", title: "Sign", make: signPage }] : []),
  ];
  const page = pages.find(({ id }) => id === section) ?? pages[0];
  const links = pages.map((it) =>
    h("a", { href: `#${it.id}`, ariaCurrent: it === page ? "page" : null }, it.title),
  );
  fill(
    nav,
    ...links,
    h("span", { className: "hint" }, session.name),
    button("Sign out", () => location.reload()),
  );
  fill(main, ...page.make());
  // A screen reader then announces the new page.
  const heading = find("h1", HTMLElement);
  heading.tabIndex = -1;
  heading.focus();
}

window.addEventListener("hashchange", show);
// A browser may keep a page that is left, token and all, for its Back button.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());
show();
