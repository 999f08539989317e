// Opens the server in Chromium, behind a proxy that gives it a path prefix.

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const http = require("node:http");
const { after, afterEach, before } = require("node:test");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const PREFIX = "/behind/proxy";

/** `sent` has each request's size, and `problems` has errors and requests to other places. */
const site = { page: undefined, url: "", sent: [], problems: [] };

const shell = (line) => execSync(line, { shell: "bash", encoding: "utf8", stdio: "pipe" });

const proxy = http.createServer((request, response) => {
  const { method, headers } = request;
  site.sent.push(Number(headers["content-length"] ?? 0));
  const target = process.env.LATTISIGN_SERVER + request.url.slice(PREFIX.length);
  const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  request.pipe(http.request(target, { method, headers }, relay));
});

let browser;

before(async () => {
  await new Promise((listening) => proxy.listen(0, "127.0.0.1", listening));
  site.url = `http://127.0.0.1:${proxy.address().port}${PREFIX}/`;
  // Playwright turns off background networking, updates and sync. No name resolves either.
  browser = await chromium.launch({
    executablePath: shell("command -v chromium").trim(),
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await browser.newPage({ viewport: { width: 1000, height: 760 } });
  page.on("pageerror", (error) => site.problems.push(error.message));
  page.on("console", (it) => /Security Policy/.test(it.text()) && site.problems.push(it.text()));
  page.on("request", (it) => it.url().startsWith(site.url) || site.problems.push(it.url()));
  site.page = page;
});

afterEach(() => assert.deepEqual(site.problems.splice(0), []));

after(async () => {
  await browser.close();
  proxy.close();
  proxy.closeAllConnections();
});

/** Checks what is shown for accessibility and overflow, in light and dark, and saves pictures. */
async function inspect(name) {
  const { page } = site;
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 360],
    ["light", 1000],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 760 });
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    assert.deepEqual(
      violations.map((it) => `${it.id}: ${it.nodes[0].html}`),
      [],
      name,
    );
    assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= width, name);
    const path = `${process.env.SCREENSHOTS}/${name}-${colorScheme}.png`;
    await page.screenshot({ path, fullPage: true, caret: "initial" });
  }
}

const press = (name, within = site.page) =>
  within.getByRole("button", { name, exact: true }).first().click();

async function save(press) {
  const [download] = await Promise.all([site.page.waitForEvent("download"), press()]);
  await download.saveAs(download.suggestedFilename());
}

module.exports = { inspect, press, save, shell, site };
