// Opens one of fumehood's pages in Chromium, offline, and notes whatever it fetches or complains of.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function open(browser, file, options = {}) {
  const page = await (await browser.newContext({ offline: true, ...options })).newPage();
  const troubles = [];
  page.on("console", (message) => troubles.push(message.text()));
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("dialog", (dialog) => troubles.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(`file://${file}`) || troubles.push(request.url()));
  await page.goto(`file://${file}`);
  assert.deepEqual(await page.evaluate(() => [document.images.length, document.scripts.length, document.querySelectorAll("b").length]), [0, 1, 0]);
  return { page, troubles };
}

const shown = (page, section) => page.$$eval(`#${section} [data-tags]`, (rows) => rows.filter((row) => getComputedStyle(row).display !== "none").length);

async function tick(page, section, ...tags) {
  for (const tag of tags) await page.check(`#${section} [type=checkbox][value=${tag}]`);
}

function inChromium(main) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"];
  chromium.launch({ executablePath, args }).then((browser) => main(browser).finally(() => browser.close()));
}

module.exports = { inChromium, open, shown, tick };
