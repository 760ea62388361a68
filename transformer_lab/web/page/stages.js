// The stages of "Follow a sentence". Each draws `trace`, as the reader's
// choices in `view` select it, and offers controls from follow.js.

const { width: WIDTH, heads: HEADS, hidden: HIDDEN, vocabulary: VOCABULARY } = ABOUT.config;
const D_K = WIDTH / HEADS;
const quoted = (text) => `“${text.replace(/^▁(?=.)/, "")}”`;
const layers = (stack) => range(ABOUT.config[`${stack}_layers`]);

const sourcePicker = () => picker("Source piece", "token", trace.source.map(piece));
const stepPicker = () => picker("About to write", "step", trace.target.map(piece));
const layerPicker = (stack) =>
  picker("Layer", stack, layers(stack).map((layer) => `${layer + 1}`));

// One head's work for one query: the same picture for all three attentions.
function attentionStage(stack, kind, row, queries, keys) {
  const name = `${stack}.${view[stack]}.${kind}`, choiceOfHead = `${stack}.${kind}`;
  const head = view[choiceOfHead] ?? 0, maps = trace.notes[`${name}.weights`];
  const [query, key, value, mixed] = ["query", "key", "value", "mixed"].map((part) =>
    trace.notes[`${name}.${part}`].map((x) => x.slice(head * D_K, (head + 1) * D_K)));
  const weights = maps[head][row], scaled = !settings.off.includes("scaling");
  const keyReach = largest(...key), valueReach = largest(...value);
  const rows = keys.map((text, j) => {
    const dot = key[j].reduce((sum, x, f) => sum + x * query[row][f], 0);
    return [piece(text), strip(key[j], keyReach, "key"), fixed(dot, 1),
      j < weights.length ? fixed(dot / (scaled ? Math.sqrt(D_K) : 1), 2) : "−∞",
      j < weights.length ? shareBar(weights[j]) : html("i", {}, "masked")];
  });
  const heaviest = range(weights.length)
    .sort((a, b) => weights[b] - weights[a]).slice(0, 3);
  const asking = [html("b", { class: "query" }, "query"),
    strip(query[row], largest(query[row]), "query")];
  const sum = [html("b", { class: "value" }, "output"), strip(mixed[row], valueReach, "value")];
  const silent = settings.off.includes(`${name}.${head}`);
  return [
    html("div", { class: "controls" }, layerPicker(stack),
      picker("Head", choiceOfHead, maps.map((map, index) => thumbnail(
        map.map((each) => keys.map((_, j) => 100 * (each[j] ?? 0))), `${index + 1}`)))),
    caption(`query of ${quoted(queries[row])}`, query[row], "query"),
    sheet("scores", ["", html("span", { class: "key" }, "keys ", shape(keys.length, D_K)),
      "q · k", scaled ? `÷ √${D_K}` : "÷ 1", html("span", { class: "weight" }, "weight")],
    [asking, ...rows], asking),
    sheet("values", ["", html("span", { class: "value" }, "the heaviest values"),
      html("span", { class: "weight" }, "times")],
    [...heaviest.map((j) =>
      [piece(keys[j]), strip(value[j], valueReach, "value"), percent(weights[j])]), sum], sum),
    caption(silent ? "output, switched off" : "output: all the values, weighted",
      mixed[row], "value"),
    hint("The outputs of all the heads are joined into ",
      shape(queries.length, WIDTH), ", multiplied by one more matrix, and added to the layer's input."),
  ];
}

function headSwitches(stack, kind) {
  const heads = layers(stack).map((layer) =>
    range(HEADS).map((head) => `${stack}.${layer}.${kind}.${head}`));
  return [toggle(heads.flat(), `All ${heads.flat().length} heads`), heads.map((parts, layer) =>
    html("div", { class: "switches" }, html("span", {}, `Layer ${layer + 1}, head`),
      parts.map((part, head) =>
        toggle(part, `${head + 1}`, `Layer ${layer + 1}, head ${head + 1}`))))];
}

const STAGES = {
  pieces: () => [
    field("The model reads", html("p", {}, trace.text)),
    /[①-④]/.test(trace.text) ? hint("A number in a circle stands for something "
      + "that is kept from the model, and put back afterwards.") : [],
    picker("Its pieces and their ids. Choose one to follow", "token",
      trace.source.map((text, i) => html("span", { class: "token" },
        html("span", {}, piece(text)), html("code", {}, `${trace.sourceIds[i]}`)))),
    hint("The ids have the shape ", shape(trace.source.length), ", and each is one of ",
      VOCABULARY.toLocaleString("en"), ". ▁ starts a word, and </s> ends the sentence."),
  ],

  embeddings() {
    const { "encoder.embeddings": rows, "encoder.positions": places } = trace.notes;
    const sums = rows.map((row, i) => row.map((x, f) => x + places[i][f]));
    const i = view.token, reach = largest(rows[i], sums[i]), all = largest(...sums);
    return [
      sourcePicker(),
      vector(`row ${trace.sourceIds[i]} × √${WIDTH}`, rows[i], "", reach),
      vector(`+ position ${i} (drawn larger)`, places[i], "accent", 1.3),
      vector("= the first layer's input", sums[i], "", reach),
      hint("Positions count from 0."),
      sheet("matrix", ["piece", ["the whole sentence ", shape(sums.length, WIDTH)]],
        sums.map((row, j) =>
          [piece(trace.source[j]), strip(row, all, j === i ? "" : "faint")])),
      workbench(toggle("positions", "Add positions")),
    ];
  },

  attention: () => [
    sourcePicker(),
    attentionStage("encoder", "self_attention", view.token, trace.source, trace.source),
    workbench(toggle("scaling", `Divide the scores by √${D_K}`),
      headSwitches("encoder", "self_attention")),
  ],

  "feed-forward"() {
    const [input, hidden, output] = ["input", "hidden", "shrink"].map((part) =>
      trace.notes[`encoder.${view.encoder}.feed_forward.${part}`][view.token]);
    const awake = hidden.filter((unit) => unit > 0).length, reach = largest(hidden);
    return [
      sourcePicker(), layerPicker("encoder"),
      vector(`input for ${quoted(trace.source[view.token])}`, input),
      html("div", { class: "vector units" },
        html("p", { class: "caption" }, html("span", {}, html("b", { class: "accent" }, "after the ReLU"),
          " ", shape(HIDDEN)), html("span", { class: "awake" },
          `${awake} above 0; the largest is ${fixed(reach, 2)}`)),
        range(4).map((part) => strip(
          hidden.slice(part * HIDDEN / 4, (part + 1) * HIDDEN / 4), reach, "accent", false))),
      vector("output, yet to be added", output),
      workbench(html("div", { class: "switches" }, html("span", {}, "Network"),
        layers("encoder").map((layer) => toggle(`encoder.${layer}.feed_forward`,
          `${layer + 1}`, `Feed-forward network ${layer + 1}`)))),
    ];
  },

  decoder: () => [
    stepPicker(),
    attentionStage("decoder", "self_attention", view.step, trace.inputs, trace.inputs),
    workbench(toggle("mask", "Apply the causal mask"),
      headSwitches("decoder", "self_attention")),
  ],

  "cross-attention": () => [
    stepPicker(),
    attentionStage("decoder", "cross_attention", view.step, trace.inputs, trace.source),
    workbench(headSwitches("decoder", "cross_attention")),
  ],

  "next-piece"() {
    const options = trace.choices[view.step], chosen = trace.targetIds[view.step];
    const rest = 1 - options.reduce((sum, option) => sum + option[3], 0);
    return [
      stepPicker(),
      vector(`state after ${quoted(trace.inputs[view.step])}`, trace.notes.states[view.step]),
      sheet("choices", ["press to choose", ["logits ", shape(VOCABULARY)], "probability"], [
        ...options.map(([id, text, logit, share]) => {
          const press = button(piece(text), () => change({
            forced: [...trace.targetIds.slice(0, view.step), id],
            byHand: [...settings.byHand.filter((step) => step < view.step), view.step],
          }));
          press.name = "piece";
          press.ariaPressed = id === chosen;
          return [press, fixed(logit, 2), shareBar(share)];
        }),
        [html("i", {}, `the other ${(VOCABULARY - options.length).toLocaleString("en")}`),
          "", shareBar(Math.max(rest, 0))]]),
      workbench(),
    ];
  },

  beam: () => [
    field("Beam", choice("Beam", BEAMS.map(String), BEAMS.indexOf(settings.beam),
      (index) => change({ beam: BEAMS[index] }))),
    // Drawn once for each search, so that it stays on the reader's step.
    trace.figure ??= drawBeam({ searches: [trace.search], opening: 0 }),
    workbench(),
  ],
};
