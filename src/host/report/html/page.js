"use strict";

for (const filters of document.querySelectorAll(".filters")) {
  const rows = [...(filters.parentElement?.querySelectorAll("[data-tags]") ?? [])];
  const [search, choice, count] = [filters.querySelector("input"), filters.querySelector("select"), filters.querySelector("output")];
  if (!search || !choice || !count || rows.length < 2) continue;
  const tags = rows.map((row) => (row.getAttribute("data-tags") ?? "").split(" "));
  /** @type {string[] | undefined} */
  let texts;
  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= rows.map((row) => (row.textContent ?? "").toLowerCase());
    let shown = 0;
    rows.forEach((row, at) => {
      const fits = (!choice.value || tags[at].includes(choice.value)) && words.every((word) => texts?.[at].includes(word));
      row.classList.toggle("out", !fits);
      shown += Number(fits);
    });
    count.textContent = `${shown} of ${rows.length}`;
  };
  const used = new Set(tags.flat());
  for (const option of [...choice.options]) if (option.value && !used.has(option.value)) option.remove();
  filters.addEventListener("input", apply);
  filters.addEventListener("reset", () => {
    search.value = choice.value = "";
    apply();
  });
  filters.removeAttribute("hidden");
  apply();
}

// A link must lead to its finding, though that is closed or filtered out.
function reveal(/** @type {string} */ hash) {
  const finding = document.getElementById(hash.slice(1));
  if (!(finding instanceof HTMLDetailsElement)) return;
  if (finding.classList.contains("out")) finding.parentElement?.querySelector(".filters")?.dispatchEvent(new Event("reset"));
  finding.open = true;
}
reveal(location.hash);
document.addEventListener("click", ({ target }) => reveal(target instanceof Element ? (target.closest("a")?.hash ?? "") : ""));

/** @type {HTMLDetailsElement[]} */
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details")].filter((it) => !it.open && !it.classList.contains("run"));
  for (const it of opened) it.open = true;
});
addEventListener("afterprint", () => {
  for (const it of opened) it.open = false;
});
