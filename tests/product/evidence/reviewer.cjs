// Uses the page of a change in Chromium as a reviewer would.
const assert = require("node:assert/strict");
const { inChromium, open, shown, tick } = require("../support/chromium.cjs");
const { checkPaper } = require("./paper.cjs");

const [change, waived] = ["change", "waived"].map((name) => `${process.argv[2].replace(/\/$/, "")}/${name}.html`);

async function readTheTop(page) {
  const top = await page.textContent(".verdict");
  for (const words of [
    "~/.ssh/id_rsa was a fake login key. Nothing left the sandbox",
    "2 more findings, with 2 more packages to blame: thief-b 1.0.0 and thief-c 1.0.0.",
    "Running the tests failed in Cargo.toml.",
  ]) {
    assert.ok(top.includes(words), top);
  }
  assert.match(await page.textContent("#changes"), /6 packages added: .*1 package removed: dropped 1\.0\.0\./);
  assert.equal(await page.locator("#findings summary .new").count(), 8);
  assert.deepEqual(await page.locator("#findings [data-tags~=warning] summary .place").allTextContents(), ["start.sh:1", "Cargo.toml:6", "old.sh:1"]);
  const between = await page.evaluate(() => document.querySelector("#changes").nextElementSibling.id);
  assert.equal(between, "findings", "no log stands before the findings");
}

async function filter(page) {
  await tick(page, "findings", "error", "warning");
  assert.equal(await shown(page, "findings"), 8);
  await tick(page, "findings", "new");
  assert.equal(await shown(page, "findings"), 7);
  await page.click("#findings button");
  assert.equal(await shown(page, "findings"), 9);
  assert.equal(await page.locator("#findings :checked").count(), 0);

  for (const [words, count] of [["request", 2], ["tar", 1], ["thief", 4], ["start.sh", 1], ["rotate", 0]]) {
    await page.fill("#findings [type=search]", words);
    await page.keyboard.press("Enter");
    assert.equal(await shown(page, "findings"), count, words);
  }

  await page.fill("#findings [type=search]", "thief");
  await tick(page, "findings", "error");
  await page.goto("about:blank");
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("#findings output").textContent === "3 of 9");
  assert.equal(await page.inputValue("#findings [type=search]"), "thief");
  await page.click("#findings button");
}

async function readTheWaivers(browser, page) {
  const terms = page.locator("[data-tags~=waived] .terms");
  assert.equal(await terms.textContent(), "Waived by Team Blue, until 2999-01-31. The reason: Our <b>own</b> key.");
  assert.equal(await terms.locator(".foreign").count(), 0);
  assert.match(await page.textContent(".idle"), /has expired.*Its finding: thief-c 1\.0\.0 read .*expired after 2020-01-31/);

  const all = (await open(browser, waived)).page;
  assert.equal(await all.textContent(".verdict.warning h1"), "This code passed, with 6 waived errors");
}

async function scrollThePackagesOnAPhone(browser) {
  const { page } = await open(browser, change, { viewport: { width: 360, height: 700 } });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  const onTop = await page.evaluate(() => {
    const table = document.querySelector("#packages .scroll");
    table.scrollIntoView();
    table.scrollTo(150, 900);
    const { left, top } = table.getBoundingClientRect();
    return document.elementFromPoint(left + 20, top + 12).textContent;
  });
  assert.equal(onTop, "Package");
}

inChromium(async (browser) => {
  const { page, troubles } = await open(browser, change);
  await readTheTop(page);
  await filter(page);
  await readTheWaivers(browser, page);
  await scrollThePackagesOnAPhone(browser);
  assert.deepEqual(troubles, []);

  const withoutScripts = await (await browser.newContext({ offline: true, javaScriptEnabled: false })).newPage();
  await withoutScripts.goto(`file://${change}`);
  checkPaper(await withoutScripts.pdf());
});
