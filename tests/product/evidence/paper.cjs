// What the printed page of the change must hold, whichever browser has printed it.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");

function checkPaper(pdf) {
  const text = execFileSync("pdftotext", ["-", "-"], { input: pdf, encoding: "utf8" });
  const sheets = text.split("\f").filter((sheet) => sheet.trim()).map((sheet) => sheet.replace(/\s+/g, " "));
  const all = sheets.join(" ");
  assert.equal(all.match(/Why it matters/g).length, 9, "every finding is open");
  assert.ok(sheets.length <= 10, `${sheets.length} sheets`);
  assert.ok(all.includes("The table leaves out 2000 packages") && !all.includes("package-1999"));
  assert.match(sheets.at(-1), /Decision .*project.* [0-9a-f]{40} .*FAIL.* Date and signature/, "the sheet to sign says what is signed");
}

module.exports = { checkPaper };
