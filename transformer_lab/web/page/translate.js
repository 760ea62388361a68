// The translator: a box, the translation, and the attention behind it.

const LAST_LAYER = ABOUT.config.decoder_layers - 1;
const UNSURE = 0.4; // a word with a lower probability is marked

// The translation, and one line that explains its marks.
function withDoubts(spans) {
  const unsure = ({ probability }) => probability !== null && probability < UNSURE;
  const words = spans.map((span) => unsure(span) ? html("mark",
    { class: "unsure", title: `Probability ${percent(span.probability)}` }, span.text) : span.text);
  const doubted = spans.filter(unsure).map(({ text }) => text), limit = percent(UNSURE);
  return [
    html("p", { class: "reading translated" }, words),
    spans.every(({ probability }) => probability === null) ? "" : hint(doubted.length
      ? ["A ", html("span", { class: "unsure" }, "wavy line"), " marks a word to which the "
        + `model gave a probability under ${limit}. Other words can be wrong too.`,
      // A screen reader does not announce the line.
      html("span", { class: "spoken" }, ` Marked: ${doubted.join(", ")}.`)]
      : `The model gave each word a probability of ${limit} or more. It can still be wrong.`),
  ];
}

// A link for the sentence on show, or the reason why there is none.
const onward = ({ typed, followable }) => followable
  ? html("a", { href: `follow.html${linkTo(typed)}` }, "Follow this sentence through the model")
  : hint("This sentence is too long to follow through the model.");

function attentionCard(sentences) {
  const link = html("div", {}, onward(sentences[0]));
  const [chooser, ...rest] = drawAttention({ sentences, layer: LAST_LAYER });
  chooser.onchange = ({ target }) =>
    link.replaceChildren(onward(sentences[target.selectedIndex]));
  return card(chooser, link, rest);
}

// The host holds the fixed examples, if any, and they stay until replaced.
function mountTranslator(host) {
  const result = html("div", { "aria-live": "polite" });
  const examples = html("slot"), viewer = html("div");
  let latest;
  const { form, status, enter } = sentenceBox("Translate", async (text) => {
    const mine = latest = {};
    const answer = text && await status.run("translate", { text });
    if (mine !== latest) return;
    const sentences = answer?.sentences ?? [];
    result.replaceChildren(...answer ? withDoubts(answer.spans) : []);
    examples.hidden = sentences.length > 0;
    viewer.replaceChildren(...sentences.length ? [attentionCard(sentences)] : []);
  });
  host.querySelector(".needs-script").remove();
  enclose(host, "attention").append(card(form, status, result), examples, viewer);
  if (remembered()) enter(remembered());
}
