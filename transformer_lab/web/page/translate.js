// The translator: a box, the translation, and the attention behind it.

const LAST_LAYER = ABOUT.config.decoder_layers - 1;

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
    result.replaceChildren(...answer
      ? [html("p", { class: "reading translated" }, answer.translation)] : []);
    examples.hidden = sentences.length > 0;
    viewer.replaceChildren(...sentences.length ? [attentionCard(sentences)] : []);
  });
  host.querySelector(".needs-script").remove();
  enclose(host, "attention").append(card(form, status, result), examples, viewer);
  if (remembered()) enter(remembered());
}
