// The console, as an operator and as the holder of a narrow token use it.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const { inspect, press, save, shell, site } = require("./browser.cjs");

const admin = fs.readFileSync(process.env.TOKEN_FILE, "utf8").trim();
const shown = (text) => site.page.getByText(text).first().waitFor();
const dialog = () => site.page.getByRole("dialog");
const follow = (name) => site.page.getByRole("link", { name, exact: true }).click();
const stored = (name) => JSON.parse(shell(`lattisign key show ${name} --json`));
const buttons = () => site.page.locator("main button").allInnerTexts();

async function signIn(token) {
  await site.page.goto(`${site.url}ui`);
  await site.page.getByLabel("Token").waitFor();
  await site.page.keyboard.type(token);
  await site.page.keyboard.press("Enter");
}

async function submit(verb, fields) {
  await dialog().waitFor();
  for (const [label, value] of Object.entries(fields)) {
    const control = dialog().getByLabel(label);
    await (/Algorithm|Purpose/.test(label) ? control.selectOption(value) : control.fill(value));
  }
  await press(verb, dialog());
}

test("a wrong token gets the server's message, and a right one stays in memory", async () => {
  const { page } = site;
  await signIn("lst_wrong");
  assert.match(await page.getByRole("alert").innerText(), /token/);
  await inspect("sign-in");
  await signIn(admin);
  await shown("post-quantum");
  const kept = await page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]");
  assert.deepEqual([kept, (await page.content()).includes(admin)], [[0, 0, ""], false]);
  await press("Sign out");
  await shown("Sign in");
});

test("a key goes from classical to post-quantum, and through each state", async () => {
  const { page } = site;
  await signIn(admin);
  await press("Create a key");
  await submit("Create", { Name: "<b>bad</b>", Algorithm: "Ed25519" });
  assert.match(await dialog().getByRole("alert").innerText(), /name/);
  await inspect("create");
  await submit("Create", { Name: "release" });
  await press("Rotate");
  await submit("Rotate", { Algorithm: "ML-DSA-65" });
  await shown("1 classical version");
  await inspect("key");
  await save(() => press("Download public key"));
  assert.equal(fs.readFileSync("release-v2.pem", "utf8"), shell("lattisign key public release"));

  await press("Disable", page.getByRole("row").last());
  await submit("Disable", { "to confirm": "release" });
  await shown("post-quantum");
  await press("Enable");
  await shown("1 classical version");

  await press("Destroy");
  await submit("Destroy", { "to confirm": "other" });
  await shown("That is not the name");
  assert.equal(stored("release").state, "enabled");
  await submit("Destroy", { "to confirm": "release" });
  await shown("to be destroyed");
  assert.equal(stored("release").state, "pending_destruction");
  await press("Cancel destruction");
  await shown("Rotate");
  assert.match(fs.readFileSync("audit", "utf8"), /"cancel_destruction"/);
});

test("keys are searched and paged, and the list has each of its states", async () => {
  const { page } = site;
  const headers = { authorization: `Bearer ${admin}` };
  for (let n = 100; n < 360; n++) {
    const body = JSON.stringify({ name: `app-${n}` });
    assert.ok((await fetch(`${site.url}v1/keys`, { method: "POST", headers, body })).ok);
  }
  const held = Promise.withResolvers();
  await page.route("**/v1/keys?*", held.resolve, { times: 1 });
  await signIn(admin);
  await shown("Loading…");
  await (await held.promise).abort();
  await shown("cannot be reached");
  await press("Try again");
  await press("Next page");
  await shown("app-125");
  await press("Previous page");
  await shown("app-100");
  await page.getByLabel("Search by name").fill("APP-359");
  await shown(/^app-359/);
  await page.getByLabel("Only keys with").check();
  await shown("No keys to show.");
  await page.getByLabel("Search by name").fill("");
  await shown("1 classical version");
  assert.equal(await page.locator("tbody tr").count(), 1);
  await inspect("keys");
});

test("a token is shown once, offers only what it may do, and is revoked", async () => {
  const { page } = site;
  await signIn(admin);
  await follow("Tokens");
  await press("Create a token");
  await submit("Create", { Name: "ci", Grants: "sign:release manage:app-1*" });
  const token = await page.locator("pre").innerText();
  await inspect("tokens");
  await press("I have copied it");
  assert.ok(!(await page.content()).includes(token));

  await signIn(token);
  await shown("app-100");
  assert.deepEqual(await page.locator("nav a").allInnerTexts(), ["Keys", "Sign"]);
  await page.getByLabel("Search by name").fill("release");
  await follow("release");
  await shown("Versions");
  assert.deepEqual(new Set(await buttons()), new Set(["Download public key"]));

  await signIn(admin);
  await follow("Tokens");
  await press("Revoke", page.getByRole("row", { name: /^ci / }));
  await submit("Revoke", { "to confirm": "ci" });
  await shown("revoked");
  await signIn(token);
  assert.match(await page.getByRole("alert").innerText(), /revoked/);
});

test("a test message is signed, and the commands that are shown work", async () => {
  const { page } = site;
  // The proxy of these tests does not pass gRPC on.
  const proxied = site.url;
  site.url = `${process.env.LATTISIGN_SERVER}/`;
  await signIn(admin);
  await follow("Sign");
  await page.getByLabel("Key name").fill("release");
  await page.getByLabel("Message").fill("it's $HOME");
  await press("Sign");
  fs.writeFileSync("message.sig", await page.getByLabel("In base64").inputValue());
  fs.writeFileSync("message", "it's $HOME");
  shell("lattisign verify message --key release");
  await inspect("sign");
  const commands = await page.locator("pre").allInnerTexts();
  assert.equal(commands.length, 2);
  for (const command of commands) {
    shell(`LATTISIGN_TOKEN=$(cat "$TOKEN_FILE"); ${command} > message.sig`);
    shell("lattisign verify message --key release");
  }
  site.url = proxied;
});

test("rotating keeps the newest algorithm, and is the way out of a compromise", async () => {
  shell(`lattisign key create leaked --algorithm Ed25519
    lattisign key rotate leaked --algorithm ML-DSA-44 --activate-after 1h
    lattisign key disable leaked --compromised`);
  await signIn(admin);
  await site.page.getByLabel("Search by name").fill("leaked");
  await follow("leaked");
  await shown("Versions");
  assert.ok(!(await buttons()).includes("Enable"));
  await press("Rotate");
  await submit("Rotate", {});
  await press("Enable");
  assert.equal(stored("leaked").versions[2].algorithm, "ML-DSA-44");
});
