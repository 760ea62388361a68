// Show a glossary term's definition on hover, on focus, or on a tap.
addEventListener("DOMContentLoaded", () => {
  const box = document.createElement("div");
  Object.assign(box, { id: "definition", className: "definition-box", role: "tooltip", hidden: true });
  document.body.append(box);
  const hide = () => (box.hidden = true);

  const show = (term) => {
    const [, name, meaning] = term.dataset.definition.match(/^(.*?:)(.*)$/s);
    const element = (tag, fields) => Object.assign(document.createElement(tag), fields);
    box.replaceChildren(
      element("strong", { textContent: name }),
      meaning,
      element("a", { href: term.href, textContent: "Open in the glossary", tabIndex: -1 }),
    );
    box.hidden = false;
    // Under the term, or above it where the window ends.
    const { left, top, bottom } = term.getBoundingClientRect();
    const fits = bottom + box.offsetHeight < innerHeight;
    const furthest = document.documentElement.clientWidth - box.offsetWidth - 12;
    box.style.left = `${scrollX + Math.max(12, Math.min(left, furthest))}px`;
    box.style.top = `${scrollY + (fits ? bottom : top - box.offsetHeight)}px`;
  };

  let touched = false;
  document.addEventListener("pointerdown", ({ pointerType, target }) => {
    touched = pointerType !== "mouse";
    if (!box.contains(target)) hide();
  });
  document.addEventListener("pointerover", ({ pointerType, target }) => {
    if (pointerType !== "mouse" || box.contains(target)) return;
    if (target.matches(".glossary-term")) show(target);
    else hide();
  });
  document.addEventListener("keydown", ({ key }) => {
    touched = false;
    if (key === "Escape" || key === "Tab") hide();
  });
  addEventListener("resize", hide);

  for (const term of document.querySelectorAll(".glossary-term")) {
    // Or the browser would show its own tooltip as well.
    term.dataset.definition = term.title;
    term.removeAttribute("title");
    term.setAttribute("aria-describedby", box.id);
    term.addEventListener("focus", () => show(term));
    // A finger cannot hover, so a tap shows the box and stays on the page.
    term.addEventListener("click", (event) => {
      if (!touched) return;
      event.preventDefault();
      show(term);
    });
  }
});
