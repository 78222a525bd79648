// Opens the overview of 2,000 targets in Chromium, and fails if it misbehaves.
const assert = require("node:assert/strict");
const { inChromium, open, shown, tick } = require("../support/chromium.cjs");

const [file, markup] = process.argv.slice(2);

inChromium(async (browser) => {
  const { page, troubles } = await open(browser, file);
  assert.equal(await page.textContent("h1"), "Some of this code failed the review");
  assert.equal(await shown(page, "targets"), 2000);
  assert.match(await page.textContent("#targets details"), /^FAIL vendor-2 1 new/, "the worst and newest comes first");
  assert.ok((await page.textContent("#target-1 .foreign")).endsWith(markup));
  assert.equal(await page.locator("#targets .badge.pass").count(), 0, "what was only read is no plain pass");

  for (const [choice, count] of [["fail", 5], ["unrun", 35], ["new", 1], ["error", 1960]]) {
    await page.click("#targets [type=reset]");
    await tick(page, "targets", choice);
    assert.equal(await shown(page, "targets"), count, choice);
  }
  await page.fill("#targets [type=search]", "vendor-1999");
  assert.equal(await page.textContent("#targets output"), "1 of 2000");

  await page.fill("#packages [type=search]", "common");
  assert.equal(await page.textContent("#packages output"), "1 of 10001");
  await page.click("#packages [data-targets]:visible");
  assert.equal(await shown(page, "targets"), 20, "a package leads to its users, whatever was filtered before");
  assert.match(await page.textContent("#chosen"), /pkg:pypi\/common@1\.0/);
  await page.click("#shared a.user");
  assert.equal(await page.locator("#target-1[open]").isVisible(), true);
  await page.click("#shared [data-targets]");
  assert.equal(await shown(page, "targets"), 5);
  await page.click("#chosen button");
  assert.equal(await shown(page, "targets"), 2000);

  const narrow = await open(browser, file, { viewport: { width: 360, height: 700 } });
  assert.equal(await narrow.page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.deepEqual([...troubles, ...narrow.troubles], []);

  await page.click("#target-1 a");
  assert.equal(await page.textContent("h1"), "This code failed the review");
});
