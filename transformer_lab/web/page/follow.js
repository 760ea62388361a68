// "Follow a sentence": its state, and the controls that its stages share.

const BEAMS = [1, 2, 3, 5];
// The translation must begin with the ids in `forced`. The reader chose those
// at the places in `byHand`, and the model wrote the others.
const UNFORCED = { forced: [], byHand: [] };
const INTACT = { beam: 5, off: [], ...UNFORCED };
// The book supplies the sentence that its text describes, with all its numbers.
const EXAMPLE = window.transformerLabExample;
const OPENING = { text: EXAMPLE?.text, ...INTACT };
const FIRST_VIEW = { token: 0, step: 0, encoder: 0, decoder: LAST_LAYER, ...EXAMPLE?.view };
// `settings` made `trace`; `wanted` is ahead of it while the model works.
let trace = EXAMPLE, settings = OPENING, wanted = OPENING, view = { ...FIRST_VIEW };
let working = false, typing, answerLine, lastUsed;
const bodies = new Map();

const picker = (name, key, labels) => field(name,
  choice(name, labels, view[key] ?? 0, (index) => { view[key] = index; redraw(); }));

// One switch for a part, or for a list of parts.
function toggle(part, label, name = label) {
  const parts = [part].flat(), off = parts.filter((each) => wanted.off.includes(each));
  const input = html("input", { type: "checkbox", name: part, "aria-label": name });
  input.checked = off.length < parts.length;
  input.indeterminate = input.checked && off.length > 0;
  input.onchange = () => change({ off: [
    ...wanted.off.filter((each) => !parts.includes(each)), ...input.checked ? [] : parts] });
  return html("label", { class: "toggle" }, input, label);
}

// Every way in which `settings` differs from INTACT.
function changesMade() {
  const { off, beam, byHand } = settings;
  const count = (test, noun) => {
    const found = off.filter((part) => test.test(part)).length;
    return found ? `${found} ${noun}${found > 1 ? "s" : ""} off` : [];
  };
  return [
    off.filter((part) => !part.includes(".")).map((part) => `no ${part}`),
    count(/^encoder.*attention/, "encoder head"),
    count(/feed_forward/, "feed-forward network"),
    count(/^decoder.*self/, "masked head"), count(/cross/, "cross-attention head"),
    byHand.map((step) => `${quoted(trace.target[step])} chosen by hand`),
    beam === INTACT.beam ? [] : `a beam of ${beam}`,
  ].flat();
}

// Mark each word that does not follow the same word as it did before.
function marked(now, before) {
  const pairs = (text) => text.split(" ").map((word, i, all) => [all[i - 1], word]);
  const known = new Set(pairs(before).map(String)), words = before.split(" ");
  return pairs(now).map((pair, i) => [known.has(`${pair}`) || pair[1] === words[i]
    ? pair[1] : html("mark", {}, pair[1]), " "]);
}

// Switches, and beneath them what all the reader's changes have done.
function workbench(...switches) {
  const changes = changesMade(), { intact, translation, written } = trace;
  const undo = button("Undo all changes", () => change(INTACT));
  undo.name = "undo";
  return html("div", { class: "workbench" },
    switches.length ? [html("b", { class: "heading" }, "Break it"), switches] : [],
    html("dl", { tabindex: -1 },
      html("dt", {}, "Intact"), html("dd", {}, intact),
      changes.length ? [html("dt", {}, "Now"),
        html("dd", { class: "now" }, marked(translation, intact))] : []),
    // A broken model's loops are worth seeing, and the translation has lost them.
    changes.length && written !== translation ? hint("Before its text was tidied, "
      + `the model wrote ${written ? `“${written}”` : "nothing at all."}`) : [],
    changes.length ? [hint(`Changed: ${changes.join("; ")}.`), undo] : [],
    html("div", { class: "here" }, loading ? [] : hint(
      `Your first change downloads the model (${ABOUT.size}).`)));
}

// The status line goes to whichever stage the reader is using.
const change = (changes) => show({ ...wanted, ...changes }, statusLine(""));

async function show(request, line) {
  wanted = request;
  if (working) return;
  working = true;
  const used = line === typing.status ? null
    : [...bodies.values()].find((body) => body.contains(lastUsed));
  const place = () => used?.querySelector(".here").replaceChildren(line);
  place();
  let answer;
  for (let sent; sent !== wanted;) {
    sent = wanted;
    answer = sent === OPENING ? EXAMPLE : await line.run("follow", sent);
    if (answer) [trace, settings] = [answer, sent];
    else if (sent === wanted) wanted = sent = settings;
  }
  working = false;
  if (answer === EXAMPLE || answer && line !== typing.status) typing.status.say("");
  redraw();
  place();
}

// A translation stands only under its own sentence.
function drawAnswer() {
  const typed = typing.input.value;
  const lines = html("div", {},
    !trace ? [] : typed.trim() !== settings.text.trim()
      ? hint(`Until you press Follow, the stages below show “${settings.text}”`)
      : [html("p", { class: "reading translated" }, trace.translation),
        changesMade().length ? hint("That is with your changes below.") : []],
    EXAMPLE && (typed !== EXAMPLE.text || settings.text !== EXAMPLE.text)
      ? button("Go back to the example that the text describes", backToExample) : []);
  // Or a screen reader would say it again at each key.
  if (lines.textContent !== answerLine.textContent) answerLine.replaceChildren(...lines.children);
}

function backToExample() {
  typing.input.value = EXAMPLE.text;
  view = { ...FIRST_VIEW };
  remember("");
  history.replaceState(null, "", location.pathname + location.search);
  answerLine.focus();
  show(OPENING, typing.status);
}

function redraw() {
  drawAnswer();
  if (!trace) return;
  view.token = Math.min(view.token, trace.source.length - 1);
  view.step = Math.min(view.step, trace.target.length - 1);
  // Keep the reader's place, and the keyboard's, while all around changes.
  const root = lastUsed?.isConnected && lastUsed.getRootNode();
  const focused = root && root.activeElement, top = root && root.host.getBoundingClientRect().top;
  const namesakes = () => [...root.querySelectorAll("input, button")]
    .filter(({ name }) => name === focused.name);
  const index = focused && namesakes().indexOf(focused);
  bodies.forEach((body, name) => body.replaceChildren(card(STAGES[name]())));
  if (root) scrollBy({ top: root.host.getBoundingClientRect().top - top, behavior: "instant" });
  if (focused && !focused.isConnected) {
    // If its control has gone, the focus goes to the result, where no key does harm.
    lastUsed = namesakes()[index] ?? root.querySelector("dl");
    lastUsed?.focus({ preventScroll: true });
  }
}

// A link from the translator brings a sentence. So may one from a stranger,
// which must not start a download.
function takeSentence(own) {
  const passed = new URLSearchParams(location.hash.slice(1)).get("sentence");
  const text = passed || own;
  if (!text) return;
  typing.input.value = text;
  drawAnswer();
  if (text === own || loading || location.protocol === "file:"
      || document.referrer.startsWith(`${location.origin}/`)) typing.enter(text);
}

function mountFollower(host) {
  typing = sentenceBox("Follow", (text) => {
    if (!text) return;
    history.replaceState(null, "", linkTo(text)); // so that it can be shared
    show({ ...wanted, text, ...UNFORCED }, typing.status);
  });
  typing.input.value = EXAMPLE?.text ?? "";
  typing.input.oninput = drawAnswer;
  answerLine = html("div", { class: "answer", "aria-live": "polite", tabindex: -1 });
  const top = enclose(host);
  top.append(card(typing.form, typing.status, answerLine));
  for (const name of Object.keys(STAGES)) {
    const body = enclose(stage(name), "attention", "beam", "stages");
    body.append(card(hint("Follow a sentence, and this stage will fill in.")));
    bodies.set(name, body);
  }
  for (const body of [top, ...bodies.values()])
    for (const event of ["click", "keydown"])
      body.addEventListener(event, ({ target }) => { lastUsed = target; }, true);
  redraw();
  takeSentence(remembered());
  addEventListener("hashchange", () => takeSentence(null));
}
