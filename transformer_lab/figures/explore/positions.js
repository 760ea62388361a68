const BASES = { "10": 10, "100": 100, "10,000": 1e4, "10¹²": 1e12 };
const LAST = 150, CLOCKS = 8;

function draw({ width }) {
  let p = 40, k = 5, base = 1e4;
  const hands = width / 2;
  const speed = (hand) => base ** (-2 * hand / width);
  const similarity = (distance) => range(hands)
    .reduce((sum, hand) => sum + Math.cos(speed(hand) * distance), 0) / hands;

  const clocks = html("div", { class: "clocks hint" });
  const plot = svg("svg", {
    viewBox: `0 -1 ${LAST} 1.5`, preserveAspectRatio: "none", role: "img",
    "aria-label": "The similarity of position p to every position",
  });
  const reading = html("p", { class: "reading", "aria-live": "polite" });

  function clock(hand) {
    const pointer = (place, look) => svg("line", {
      class: look,
      x2: 21 * Math.sin(speed(hand) * place),
      y2: -21 * Math.cos(speed(hand) * place),
    });
    return html("div", {},
      svg("svg", { viewBox: "-26 -26 52 52", "aria-hidden": true },
        svg("circle", { r: 25 }), pointer(p, "first"), pointer(p + k, "second")),
      `i = ${hand}`);
  }
  function update() {
    clocks.replaceChildren(
      ...range(CLOCKS).map((index) => clock(index * hands / CLOCKS)));
    const marker = (place, look) => svg("path",
      { class: look, d: `M${place} .5V${-similarity(place - p)}` });
    plot.replaceChildren(
      ...[-1, -0.5, 0, 0.5].map((y) =>
        svg("path", { class: "grid", d: `M0 ${y}H${LAST}` })),
      marker(p, "first"), marker(p + k, "second"),
      svg("polyline", { class: "curve", points: range(LAST + 1)
        .map((place) => `${place},${-similarity(place - p)}`).join(" ") }));
    reading.replaceChildren(`Positions ${p} and ${p + k} have a similarity of `,
      html("b", { class: "weight" }, fixed(similarity(k), 2)), ".");
  }

  const ticks = (look, labels) => html("div", { class: `${look} hint` },
    labels.map((label) => html("span", {}, label)));
  update();
  return [
    html("div", { class: "controls" },
      slider("Position p =", range(101).map(String), p,
        (index) => { p = index; update(); }),
      slider("Distance k =", range(LAST - 99).map(String), k,
        (index) => { k = index; update(); }),
      field("Base", choice("Base", Object.keys(BASES), 2,
        (index) => { base = Object.values(BASES)[index]; update(); }))),
    html("p", { class: "heading" }, `${CLOCKS} of the ${hands} hands, at`,
      html("span", { class: "swatch" }), "p",
      html("span", { class: "swatch dashed" }), "p + k"),
    clocks,
    html("p", { class: "heading" }, "Similarity to position p"),
    html("div", { class: "chart" }, ticks("up", ["1", "0.5", "0", "−0.5"]),
      plot, ticks("along", ["0", "50", "100", "150"])),
    html("p", { class: "hint" }, "position"),
    reading,
    html("p", { class: "hint" }, `With ${width} features, hand i turns by base`,
      html("sup", {}, `−2i/${width}`), " radians for each position. The similarity "
      + `is the two vectors' dot product, divided by ${hands}.`),
  ];
}
