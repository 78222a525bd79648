// Narrows the list of targets to those that use a package or share a finding.
{
  const notice = document.getElementById("chosen");
  const targets = [...document.querySelectorAll("#targets details")];
  const choose = (/** @type {Set<string> | undefined} */ ids) => {
    for (const target of targets) target.classList.toggle("unchosen", ids !== undefined && !ids.has(target.id));
    notice?.toggleAttribute("hidden", ids === undefined);
  };
  notice?.querySelector("button")?.addEventListener("click", () => choose(undefined));
  document.addEventListener("click", ({ target: link }) => {
    if (!(link instanceof HTMLAnchorElement)) return;
    const places = link.dataset.targets?.split(" ");
    if (places) {
      clear(document.querySelector("#targets .filters"));
      choose(new Set(places.map((place) => `target-${place}`)));
      const what = link.closest("p")?.firstElementChild?.textContent;
      notice?.querySelector("span")?.replaceChildren(`Only the ${places.length} targets with: ${what}`);
    } else if (link.classList.contains("user")) {
      choose(undefined);
    }
  });
}
