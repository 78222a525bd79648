// Filters the page of a change in Firefox, goes back to it, and prints it with and without scripts.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { setTimeout } = require("node:timers/promises");
const puppeteer = require("puppeteer-core");
const { checkPaper } = require("./paper.cjs");

const address = (name) => `file://${process.argv[2]}/${name}.html`;
const executablePath = execFileSync("sh", ["-c", "command -v firefox-esr || command -v firefox"], { encoding: "utf8" }).trim();

async function inFirefox(hasScripts, use) {
  const browser = await puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox: { "javascript.enabled": hasScripts } });
  try {
    const page = await browser.newPage();
    await page.goto(address("change"));
    await use(page);
    // Puppeteer gives Firefox the inches of a named format as centimetres.
    checkPaper(await page.pdf({ width: "21cm", height: "29.7cm" }));
  } finally {
    await browser.close();
  }
}

async function filterAndGoBack(page) {
  const count = () => page.$eval("#findings output", (output) => output.textContent);
  await page.type("#findings [type=search]", "thief");
  assert.equal(await count(), "4 of 9");
  await page.click("#findings [value=error]");
  assert.equal(await count(), "3 of 9");
  await page.goto(address("waived"));
  // A page that comes back from Firefox's memory is not loaded, which `goBack` would wait for.
  await page.evaluate(() => history.back());
  for (let tries = 100; (await count().catch(String)) !== "3 of 9"; tries--) {
    assert.ok(tries > 0, "the filter is applied again");
    await setTimeout(100);
  }
  assert.equal(await page.$eval("#findings [type=search]", (input) => input.value), "thief");
}

inFirefox(true, filterAndGoBack).then(() =>
  inFirefox(false, async (page) => assert.notEqual(await page.$("#findings .filters[hidden]"), null, "no script has run")),
);
