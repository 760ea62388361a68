// Tidy the results of Sphinx's search. `capture` runs this before it starts.
addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return; // this page does not search
  const { _performSearch: find, htmlToText: excerpt } = Search;

  // One hit for each page, and the instructors' notes after all the others.
  // Sphinx keeps the best hit last.
  Search._performSearch = (...query) => {
    const best = new Map();
    for (const hit of find(...query).reverse()) {
      const [page, , anchor, pythonObject] = hit;
      const place = pythonObject ? page + anchor : page;
      if (!best.has(place)) best.set(place, hit);
    }
    const forReaders = ([page]) => !page.startsWith("chapters/");
    return [...best.values()].reverse().sort((a, b) => forReaders(a) - forReaders(b));
  };

  // An excerpt is plain text, so it can show a symbol such as Q, but no TeX.
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const maths of page.querySelectorAll(".math")) {
      const tex = maths.textContent.trim().slice(2, -2);
      maths.replaceWith(/[\\_^{]/.test(tex) ? "[formula]" : tex);
    }
    for (const part of page.querySelectorAll(".launch, .launch-help, .letters, .onlyprint, .tag_setup, .tag_solution")) {
      part.remove();
    }
    return excerpt(page.body.innerHTML, anchor);
  };
}, { capture: true });
