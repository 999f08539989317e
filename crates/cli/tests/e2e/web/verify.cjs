// The page for verifying, as someone without a token uses it.

const assert = require("node:assert/strict");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { test } = require("node:test");
const { inspect, press, save, shell, site } = require("./browser.cjs");

async function verdict() {
  const card = site.page.locator(".verdict");
  return card.innerText({ timeout: 600_000 });
}

async function choose({ file = "app.tar", signature = `${file}.sig`, name, keyFile, context }) {
  const { page } = site;
  await page.goto(site.url);
  await page.getByLabel("File", { exact: true }).setInputFiles(file);
  await page.getByLabel("Signature").setInputFiles(signature);
  if (keyFile) {
    await page.getByLabel("A public key that I have").check();
    await page.getByLabel("Public key file").setInputFiles(keyFile);
    await page.waitForFunction(() => document.querySelector("[name=pem]").value);
  } else {
    await page.getByLabel("Key name").fill(name);
  }
  if (context) {
    await page.getByText("Options that the signer used").click();
    await page.getByLabel("Context").fill(context);
  }
  site.sent.length = 0;
}

async function check(inputs) {
  await choose(inputs);
  await press("Verify");
  return verdict();
}

fs.writeFileSync("app.tar", Buffer.alloc(50_000, "contents"));
fs.writeFileSync("altered", Buffer.alloc(50_000, "Contents"));
shell("lattisign key create release --published && lattisign sign app.tar --key release");

test("the hashes agree with Node's around every block's edge", async () => {
  await site.page.goto(site.url);
  const digests = await site.page.evaluate(async () => {
    const [{ Hash }, { toHex }] = [await import("./ui/hash.js"), await import("./ui/bytes.js")];
    const bytes = Uint8Array.from({ length: 300 }, (_, i) => 255 - i);
    const of = (name, n) =>
      new Hash(name).update(bytes.slice(0, n >> 1)).update(bytes.slice(n >> 1, n));
    const names = ["SHAKE256", "SHA2-256", "SHA2-384", "SHA2-512"];
    return names.map((name) => Array.from(bytes, (_, n) => toHex(of(name, n).finish())));
  });
  const bytes = Uint8Array.from({ length: 300 }, (_, i) => 255 - i);
  const expected = [["shake256", { outputLength: 64 }], ["sha256"], ["sha384"], ["sha512"]].map(
    (hash) =>
      Array.from(bytes, (_, n) =>
        createHash(...hash)
          .update(bytes.slice(0, n))
          .digest("hex"),
      ),
  );
  assert.deepEqual(digests, expected);
});

test("a link's key is used once it is confirmed, and a change clears the verdict", async () => {
  const { page } = site;
  await page.goto(`${site.url}?key=<img src=x>`);
  assert.equal(await page.locator("#suggestion strong").innerText(), "<img src=x>");
  await page.goto(`${site.url}?key=release`);
  assert.equal(await page.getByLabel("Key name").inputValue(), "");
  await inspect("empty");
  const contents = ["app.tar", "app.tar.sig"].map((name) => [name, [...fs.readFileSync(name)]]);
  const dataTransfer = await page.evaluateHandle((files) => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of files) transfer.items.add(new File([Uint8Array.from(bytes)], name));
    return transfer;
  }, contents);
  await page.dispatchEvent("h1", "drop", { dataTransfer });
  await press("Use this key");
  await page.keyboard.press("Enter");
  const der = shell("lattisign key public release | grep -v -- ----- | base64 -d | sha256sum");
  const facts = `Key\\s+release\\s+Version\\s+1\\s+Algorithm\\s+ML-DSA-65\\s+Fingerprint\\s+sha256:${der.slice(0, 64)}`;
  assert.match(await verdict(), new RegExp(`^✓ Valid.*${facts}`, "s"));
  await inspect("valid");
  await page.keyboard.type("x");
  assert.equal(await page.locator(".verdict").count(), 0);
});

test("each version verifies without an upload, and the offline command agrees", async () => {
  const algorithms = [
    "ECDSA-P256",
    "ECDSA-P384",
    "ECDSA-P521",
    "RSA-2048",
    "MLDSA65-Ed25519-SHA512",
    "ML-DSA-44",
    "ML-DSA-87",
    "ML-DSA-87",
  ];
  for (const [index, algorithm] of algorithms.entries()) {
    shell(`lattisign key ${index ? "rotate" : "create --published"} many --algorithm ${algorithm}
      lattisign sign app.tar --key many --out ${index}.sig`);
  }
  for (const [index, algorithm] of algorithms.entries()) {
    const [signature, valid] = [`${index}.sig`, `^✓ Valid.*Algorithm\\s+${algorithm}`];
    const text = await check({ signature, name: "many" });
    assert.match(text, new RegExp(valid, "s"));
    assert.match(text, new RegExp(`Version\\s+${index + 1}`));
    assert.ok(Math.max(...site.sent) < 10_000);
    await save(() => press("Download many.pem"));
    shell(await site.page.locator("pre").innerText());
    assert.match(await check({ signature, keyFile: "many.pem" }), new RegExp(valid, "s"));
  }
  assert.match(await check({ file: "altered", signature: "7.sig", name: "many" }), /^✗ Not valid/);
  await inspect("invalid");
  shell("lattisign key disable many --version 8");
  assert.match(await check({ signature: "7.sig", name: "many" }), /^✗.*no longer accepted/s);
});

test("a context, a certificate and DER are understood, and a private key is not sent", async () => {
  shell(`lattisign sign app.tar --key release --context "it's 1.4" --out context.sig
    lattisign key certificate release --out release.crt
    lattisign key public release --format der --out release.der
    lattisign key create own --exportable && lattisign key export own > own.key`);
  assert.match(await check({ signature: "context.sig", name: "release" }), /^✗/);
  assert.match(
    await check({ signature: "context.sig", keyFile: "release.crt", context: "it's 1.4" }),
    /^✓/,
  );
  await save(() => press("Download public-key.pem"));
  shell(await site.page.locator("pre").innerText());
  assert.match(await check({ keyFile: "release.der" }), /^✓/);
  assert.match(await check({ keyFile: "own.key" }), /^Could not be judged.*private key/s);
  assert.deepEqual(site.sent, []);
});

test("a file is uploaded only after the user agrees, and only within the limit", async () => {
  fs.writeFileSync("large", Buffer.alloc(65_537));
  for (const algorithm of ["Ed25519", "SLH-DSA-SHAKE-128f"]) {
    shell(`lattisign key create ${algorithm} --algorithm ${algorithm} --published
      lattisign sign app.tar --key ${algorithm} --out ${algorithm}.sig`);
    const inputs = { signature: `${algorithm}.sig`, name: algorithm };
    assert.match(await check(inputs), /must be uploaded; the server takes at most 64 KiB/);
    assert.equal(Math.max(...site.sent), 0);
    await press("Upload and verify");
    assert.match(await verdict(), /^✓/);
    assert.match(await check({ ...inputs, file: "large" }), /^Could not be judged.*64 KiB/s);
  }
});

test("the command line's wrappings are read, and what cannot be read is named", async () => {
  const raw = fs.readFileSync("app.tar.sig");
  const [base64, hex] = [raw.toString("base64"), raw.toString("hex")];
  const lines = base64.replace(/.{64}/g, "$&\r\n");
  const header = (tag, more) =>
    Buffer.from([tag, 0x82, (raw.length + more) >> 8, raw.length + more]);
  for (const wrapped of [
    `\ufeff${lines}\r\n\r\n`,
    raw.toString("base64url"),
    `0x${hex.toUpperCase()}`,
    `ML-DSA(app.tar)= ${hex}\n`,
    hex.replace(/..(?!$)/g, "$&:"),
    `vault:v1:${base64}`,
    `Key        Value\nsignature  vault:v1:${base64}\nmore  text`,
    `Signed today\n-----BEGIN SIGNATURE-----\n${lines}\n-----END SIGNATURE-----\n`,
    `data:application/octet-stream;base64,${base64}`,
    JSON.stringify({ data: { signature: `vault:v1:${base64}` } }),
    JSON.stringify({ Signature: base64 }),
    JSON.stringify([...raw]),
    Buffer.concat([header(4, 0), raw]),
    Buffer.concat([header(3, 1), Buffer.from([0]), raw]),
  ]) {
    fs.writeFileSync("wrapped.sig", wrapped);
    shell("lattisign verify app.tar --key release --signature wrapped.sig");
    assert.match(
      await check({ signature: "wrapped.sig", name: "release" }),
      /^✓/,
      String(wrapped).slice(0, 30),
    );
  }
  shell(`lattisign key set-certificate release release.crt
    for format in cms dsse; do lattisign sign app.tar --key release --format $format --out $format; done
    lattisign sign app.tar --key Ed25519 --format ssh --out ssh`);
  fs.writeFileSync("UTF-16", `\ufeff${base64}`, "utf16le");
  for (const signature of ["cms", "dsse", "ssh", "UTF-16"]) {
    const cause = new RegExp(`^Could not be judged.* is .*${signature.toUpperCase()}`, "s");
    assert.match(await check({ signature, name: "release" }), cause);
  }
  assert.match(await check({ name: "default" }), /^Could not be judged.*publishes no key named/s);
  await inspect("unknown");
  await choose({ name: "release" });
  await site.page.route("**/verify", (route) => route.abort(), { times: 1 });
  await press("Verify");
  assert.match(await verdict(), /^Could not be judged.*cannot be reached/s);
});

test("a JWT is judged, and its claims stay text", async () => {
  const { page } = site;
  shell("lattisign key create issuer --purpose jwt --published");
  const sign = (claims) => shell(`echo '${claims}' | lattisign jwt sign --key issuer -`);
  const token = sign('{"sub": "<b>me</b>", "exp": 4000000000}');
  await page.goto(site.url);
  await page.getByLabel("A JWT").check();
  await page.getByLabel("Key name").fill("issuer");
  for (const [pasted, expected] of [
    [`Bearer ${token}`, /^✓.*<b>me<\/b>/s],
    [token.replace(".eyJ", ".eyI"), /^✗/],
    [sign('{"exp": 4000000000, "nbf": 3000000000}'), /^✗.*not valid yet/s],
  ]) {
    await page.getByLabel("Token").fill(pasted);
    await press("Verify");
    assert.match(await verdict(), expected);
  }
});

test("a large file shows progress, and leaves the page responsive", async () => {
  const { page } = site;
  shell(
    `truncate -s ${process.env.LARGE_FILE_SIZE ?? "64M"} image && lattisign sign image --key release`,
  );
  await choose({ file: "image", name: "release" });
  await press("Verify");
  await page.waitForFunction(() => document.querySelector("progress").value > 0);
  await page.getByLabel("Key name").fill("release ");
  assert.ok(await page.locator("progress").isHidden());
  await press("Verify");
  assert.match(await verdict(), /^✓/);
  assert.ok(Math.max(...site.sent) < 10_000);
});

test("old versions do not cloud the verdict on a changed file", async () => {
  shell(`lattisign key create moved --published --algorithm SLH-DSA-SHA2-128f
    lattisign key rotate moved --algorithm ECDSA-P256
    lattisign key rotate moved --algorithm ML-DSA-65
    lattisign sign app.tar --key moved --context c --out moved.sig
    lattisign key rotate moved`);
  const inputs = { signature: "moved.sig", name: "moved", context: "c" };
  assert.match(await check({ ...inputs, file: "altered" }), /^✗/);
  await save(() => press("Download moved.pem"));
  shell("lattisign verify app.tar --signature moved.sig --public-key moved.pem --context c");
  await site.page.getByLabel("File", { exact: true }).dispatchEvent("cancel");
  assert.equal(await site.page.locator(".verdict").count(), 0);
  shell("cat release.crt release.crt > chain.crt");
  assert.match(await check({ keyFile: "chain.crt" }), /^Could not be judged.*certificate alone/s);
});
