// A candidate is [its parent's rank, its piece, log P, whether it ends].
// Those of each step are sorted, and the first `beam` of them survive.

// The ranks, step by step, of the prefixes that lead to one candidate.
function ancestry(steps, step, rank) {
  const parent = steps[step].candidates[rank][0];
  return [...(step ? ancestry(steps, step - 1, parent) : []), rank];
}
const spell = (steps, ranks) => ranks
  .map((rank, step) => steps[step].candidates[rank][1])
  .join("").replaceAll("▁", " ").trimStart();

function tree({ steps, beam }, now) {
  const alive = steps[now].candidates.slice(0, beam)
    .map((_, rank) => ancestry(steps, now, rank));
  const links = [], nodes = [];
  steps.forEach(({ candidates }, step) => candidates.slice(0, beam).forEach(
    ([parent, , , ends], rank) => {
      const look = step > now ? "later"
        : alive.some((ranks) => ranks[step] === rank) ? "alive" : "";
      const middle = step + 0.5, tip = `${step + 1} ${rank}`;
      links.push(svg("path", { class: look,
        d: `M${step} ${parent}C${middle} ${parent} ${middle} ${rank} ${tip}` }));
      nodes.push(svg("path", { d: `M${tip}h0`, class: ends
        ? `node end ${step > now ? "later" : ""}` : `node ${look}` }));
    }));
  return svg("svg", {
    class: "tree", viewBox: `-.2 -.5 ${steps.length + 0.7} ${beam}`,
    preserveAspectRatio: "none", style: `height:${1.4 * beam}em`,
    "aria-hidden": true,
  }, svg("rect", { x: now + 0.6, y: -0.5, width: 0.8, height: beam }),
  links, nodes);
}

function rows({ steps, beam }, now) {
  return steps[now].candidates.map(([, piece, total, ends], rank) => {
    const fate = rank >= beam ? "dropped" : ends ? "finished" : "live";
    const prefix = spell(steps, ancestry(steps, now, rank).slice(0, -1));
    return html("tr", { class: fate },
      html("td", {}, prefix, piece.startsWith("▁") || ends ? " " : "",
        html("mark", {}, piece.replace(/^▁(?=.)/, ""))),
      html("td", {}, fixed(total, 2)), html("td", {}, fate));
  });
}

function verdict({ steps, beam, translation }, now) {
  const [best] = steps.slice(0, now + 1)
    .flatMap(({ candidates, penalty }, step) => candidates.slice(0, beam)
      .flatMap(([, , total, ends], rank) =>
        ends ? { score: total / penalty, total, penalty, step, rank } : []))
    .sort((a, b) => b.score - a.score);
  if (!best) return ["No sentence has finished yet."];
  const { hope, horizon } = steps[now], last = now === steps.length - 1;
  const ranks = ancestry(steps, best.step, best.rank).slice(0, -1);
  return [
    last ? "The translation is " : "The best finished sentence is ",
    html("b", {}, last ? translation : spell(steps, ranks)),
    ` With the length penalty for ${best.step + 1} tokens it scores `,
    `${fixed(best.score, 2)} = ${fixed(best.total, 2)} ÷ ${fixed(best.penalty, 2)}. `,
    hope === null ? "Nothing is live"
      : `The best score that a live prefix can reach soon, with the penalty for `
        + `${horizon} tokens, is ${fixed(hope, 2)}`,
    last ? ", so the search stops." : ", so the search goes on.",
  ];
}

function draw({ text, searches, opening }) {
  let search = searches[opening], now = 2, steps;
  const holder = html("div", { class: "slider" });
  const picture = html("div"), body = html("tbody");
  const reading = html("p", { class: "reading", "aria-live": "polite" });

  function go(step) {
    now = Math.max(0, Math.min(step, search.steps.length - 1));
    steps.set(now);
    picture.replaceChildren(tree(search, now));
    body.replaceChildren(...rows(search, now));
    reading.replaceChildren(...verdict(search, now));
  }
  function start() {
    const count = search.steps.length;
    steps = slider("Step", range(count).map((n) => `${n + 1} of ${count}`), 0, go);
    holder.replaceChildren(steps);
    go(now);
  }

  start();
  return [
    text ? field("Sentence", html("p", {}, text)) : [],
    html("div", { class: "controls" },
      searches.length === 1 ? [] : field("Beam", choice("Beam",
        searches.map(({ beam }) => `${beam}`), opening,
        (index) => { search = searches[index]; start(); })),
      html("div", { class: "buttons" },
        button("Back", () => go(now - 1)), button("Next", () => go(now + 1))),
      holder),
    picture,
    html("p", { class: "hint" }, "Each column holds one step's survivors, the "
      + "likeliest on top. A square is a finished sentence."),
    html("table", {}, html("thead", { class: "heading" }, html("tr", {},
      ["the likeliest candidates", "log P", "fate"]
        .map((name) => html("th", {}, name)))), body),
    reading,
    html("p", { class: "hint" }, "The length penalty is ((5 + tokens) ÷ 6)",
      html("sup", {}, "α"), `, with α = ${search.alpha}. </s> counts as a token.`),
  ];
}
