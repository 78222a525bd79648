"use strict";

/** The words of a text. Punctuation inside a name, a path or a version is part of the word. */
const wordsOf = (/** @type {string} */ text) => text.toLowerCase().match(/[\p{L}\p{N}@](?:[^\s,;()"'`]*[\p{L}\p{N}])?/gu) ?? [];

/** What a row is about, without the labels and the advice that all rows share. */
function textOf(/** @type {Node} */ node) {
  if (!(node instanceof Element)) return node.textContent ?? "";
  /** @type {string} */
  const text = node.matches("dt, .advice") ? "" : [...node.childNodes].map(textOf).join(" ");
  return text;
}

/**
 * The rows that a word finds. A package's name finds only that package's rows. Any other word is looked for as a whole,
 * then at the start of a word, and only then anywhere, so that "tar" does not find "started".
 */
function find(/** @type {string} */ word, /** @type {{ names: string[], words: string[] }[]} */ rows) {
  /** @type {((row: { names: string[], words: string[] }) => boolean)[]} */
  const tests = [
    (row) => row.names.includes(word),
    (row) => row.words.some((it) => it === word || it.split(/[/@:]/).includes(word)),
    (row) => row.words.some((it) => it.startsWith(word) || it.split(/[/@:.-]/).some((part) => part.startsWith(word))),
    (row) => /[^\p{L}]/u.test(word) && row.words.some((it) => it.includes(word)),
  ];
  return rows.map(tests.find((test) => rows.some(test)) ?? (() => false));
}

function clear(/** @type {Element | null | undefined} */ filters) {
  for (const input of filters?.querySelectorAll("input") ?? []) {
    if (input.type === "checkbox") input.checked = false;
    else input.value = "";
  }
  filters?.dispatchEvent(new Event("input"));
}

for (const filters of document.querySelectorAll(".filters")) {
  const rows = [...(filters.parentElement?.querySelectorAll("[data-tags]") ?? [])];
  const [search, count] = [filters.querySelector("input"), filters.querySelector("output")];
  if (!search || !count || rows.length < 2) continue;
  const tags = rows.map((row) => (row.getAttribute("data-tags") ?? "").split(" "));

  // A choice that no row has, or a group in which all rows are alike, would only be in the way.
  for (const group of filters.querySelectorAll("fieldset")) {
    const boxes = [...group.querySelectorAll("input")];
    const counts = boxes.map((box) => tags.filter((own) => own.includes(box.value)).length);
    boxes.forEach((box, at) => counts[at] || box.parentElement?.remove());
    if (counts.every((count) => count === 0 || count === rows.length)) group.remove();
  }

  /** @type {{ names: string[], words: string[] }[] | undefined} */
  let index;
  const indexed = () =>
    (index ??= rows.map((row) => ({ names: wordsOf(row.getAttribute("data-names") ?? ""), words: wordsOf(textOf(row)) })));
  const apply = () => {
    const found = wordsOf(search.value).map((word) => find(word, indexed()));
    const groups = [...filters.querySelectorAll("fieldset")].map((group) => [...group.querySelectorAll("input")].filter((box) => box.checked));
    let shown = 0;
    rows.forEach((row, at) => {
      const isChosen = groups.every((ticked) => !ticked.length || ticked.some((box) => tags[at].includes(box.value)));
      const fits = isChosen && found.every((hits) => hits[at]);
      row.classList.toggle("out", !fits);
      shown += Number(fits);
    });
    count.textContent = `${shown} of ${rows.length}`;
  };
  filters.addEventListener("input", apply);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("reset", (event) => {
    event.preventDefault();
    clear(filters);
  });
  // After Back, a browser fills the controls in again without an event of theirs, and some do so only after this one.
  addEventListener("pageshow", () => setTimeout(apply));
  filters.removeAttribute("hidden");
  apply();
}

// A link must lead to its finding, though that is closed or filtered out.
function reveal(/** @type {string} */ hash) {
  const finding = document.getElementById(hash.slice(1));
  if (!(finding instanceof HTMLDetailsElement)) return;
  if (finding.classList.contains("out")) clear(finding.parentElement?.querySelector(".filters"));
  finding.open = true;
}
reveal(location.hash);
document.addEventListener("click", ({ target }) => reveal(target instanceof Element ? (target.closest("a")?.hash ?? "") : ""));

// The style sheet opens these on paper. This is for browsers that do not know `::details-content`.
/** @type {HTMLDetailsElement[]} */
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details")].filter((it) => !it.open && it.classList.contains("printed"));
  for (const it of opened) it.open = true;
});
addEventListener("afterprint", () => {
  for (const it of opened) it.open = false;
});
