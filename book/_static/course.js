// What the theme leaves undone.
addEventListener("DOMContentLoaded", () => {
  // Close the contents drawer once a section has been chosen from it.
  document.addEventListener("click", ({ target }) => {
    if (target.closest(".page-toc a")) target.closest("dialog")?.close();
  });

  // Mark whatever has more to its right than can be seen.
  const mark = (box) => box.parentElement.classList.toggle("more-right",
    box.scrollWidth - box.clientWidth - box.scrollLeft > 12);
  const sizes = new ResizeObserver((all) => all.forEach(({ target }) => mark(target)));
  const watch = (selector) => {
    for (const box of document.querySelectorAll(`.bd-article :is(${selector})`)) {
      sizes.observe(box);
      box.addEventListener("scroll", () => mark(box), { passive: true });
    }
  };
  watch(".highlight > pre, .lab-table");

  // Typesetting the maths moves the sections, after the browser has jumped to
  // the one in the address. Jump again, unless the reader has moved on.
  let moved = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  for (const input of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(input, () => (moved = true), { once: true, passive: true });
  }
  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    watch("div.math > mjx-container");
    await document.fonts.ready;
    if (!moved) document.querySelector(":target")?.scrollIntoView({ behavior: "instant" });
  });

  // The dark theme's pale letters would be unreadable on white paper.
  const { dataset } = document.documentElement;
  let onScreen;
  addEventListener("beforeprint", () => {
    onScreen ??= dataset.theme;
    dataset.theme = "light";
  });
  addEventListener("afterprint", () => {
    dataset.theme = onScreen ?? dataset.theme;
    onScreen = undefined;
  });
});
