// Opens a review's page and a very large one in Chromium, and fails if either misbehaves.
const assert = require("node:assert/strict");
const { inChromium, open, shown, tick } = require("../support/chromium.cjs");

const [small, large, markup] = process.argv.slice(2);

async function main(browser) {
  const { page, troubles } = await open(browser, small);
  assert.equal(await page.textContent("h1"), "This code failed the review");
  const foreign = async (part) => (await page.locator(`${part} .foreign`).allTextContents()).join("\n");
  assert.ok((await foreign(".tree")).includes("cat") && (await foreign("#steps")).includes(markup));
  assert.ok((await foreign("#findings")).includes("<img src=y>.sh") && (await foreign(".timeline")).includes("drop.example.test/"));
  assert.match(await page.textContent(".path"), /outer 1\.0\.0inner 1\.0\.0/);
  assert.match(await page.locator("#packages tr", { hasText: "inner" }).textContent(), /seen in code/);

  await tick(page, "findings", "warning");
  assert.equal(await shown(page, "findings"), 1);
  await page.emulateMedia({ media: "print" });
  assert.equal(await shown(page, "findings"), 2, "paper leaves nothing out");
  await page.emulateMedia({ media: "screen" });
  await page.click(".verdict a");
  assert.equal(await shown(page, "findings"), 2, "a link clears the filter that hides its finding");
  await tick(page, "hosts", "blocked");
  assert.equal(await shown(page, "hosts"), 1);

  await page.focus("#findings [type=search]");
  await page.keyboard.type("INNER sent");
  assert.equal(await page.textContent("#findings output"), "1 of 2");
  await page.focus("#findings button");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  assert.equal(await page.getAttribute("#finding-1", "open"), null, "the keyboard closes a finding");
  assert.deepEqual(troubles, []);

  const blocked = await page.evaluate(() => fetch("http://127.0.0.1:9/").catch(() => "blocked"));
  assert.ok(blocked === "blocked" && troubles.join().includes("Content Security Policy"));

  const ground = (it) => it.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const narrow = await open(browser, small, { colorScheme: "dark", viewport: { width: 360, height: 700 } });
  assert.notEqual(await ground(narrow.page), await ground(page));
  assert.equal(await narrow.page.evaluate(() => document.documentElement.scrollWidth), 360);

  const big = await open(browser, large);
  assert.equal(await big.page.title(), `FAIL: fumehood review of </title>${markup}`);
  await big.page.fill("#findings [type=search]", "number-4999.");
  await big.page.fill("#packages [type=search]", "package-1999");
  assert.deepEqual(await big.page.locator("#findings output, #packages output").allTextContents(), ["1 of 5000", "1 of 2002"]);
  assert.deepEqual([...narrow.troubles, ...big.troubles], []);
}

inChromium(main);
