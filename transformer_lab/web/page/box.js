// The box in which the reader types, and what both pages put around it.

// Give `host` a root that the page's styles do not reach.
function enclose(host, ...styles) {
  const body = html("div");
  // The book turns the page on an arrow key, and searches on a slash.
  body.onkeydown = (event) => event.stopPropagation();
  body.onsubmit = (event) => event.preventDefault();
  host.attachShadow({ mode: "open" }).append(
    html("style", {}, ["widget", "page", ...styles].map((name) => STYLES[name])),
    body);
  return body;
}
const card = (...children) => html("div", { class: "card" }, children);
const hint = (...children) => html("p", { class: "hint" }, children);
const stage = (name) => document.querySelector(`[data-stage="${name}"]`);

// One line that says how a request is going. `run` gives null if it failed.
function statusLine(opening) {
  const words = html("p", { role: "status", class: "hint" }, opening);
  const meter = html("progress", { "aria-label": "Download", hidden: "" });
  const element = html("div", { class: "status" }, meter, words);
  element.say = (text, look = "hint") => {
    words.textContent = text;
    words.className = look;
  };
  element.run = async (request, argument) => {
    element.say("Working…");
    try {
      const answer = await ask(request, argument, (share) => {
        if (meter.hidden) element.say(`Downloading the model, ${ABOUT.size}…`);
        meter.hidden = false;
        meter.value = share;
      });
      element.say(answer.remarks.join(" "), "remark");
      return answer;
    } catch (error) {
      element.say(error.message, "problem");
      return null;
    } finally {
      meter.hidden = true;
    }
  };
  return element;
}

// The reader's last text on this page, kept by the tab for Reload and Back.
// Where storage is blocked, it is not kept.
function remember(text) {
  try {
    sessionStorage.setItem(location.pathname, text);
  } catch {}
}
function remembered() {
  const [visit] = performance.getEntriesByType("navigation");
  try {
    return visit?.type === "navigate" ? null : sessionStorage.getItem(location.pathname);
  } catch {
    return null;
  }
}

// `submit` is given the text, or null if that cannot be used.
function sentenceBox(action, submit) {
  const [from, to] = ABOUT.languages ?? [];
  const input = html("textarea", {
    rows: 2, "aria-label": "Your sentence",
    placeholder: from ? `Type a sentence in ${from}`
      : "Type a sentence in the language that this model learned to read",
    // A browser's spelling checker may send the text to its maker.
    spellcheck: false, autocomplete: "off", enterkeyhint: "go",
  });
  const status = statusLine(`The first time, this downloads the model (${ABOUT.size}). `
    + "It runs on your device, and what you type is sent nowhere.");
  const enter = (text) => {
    input.value = text;
    form.requestSubmit();
  };
  const form = html("form", { class: "box" },
    from ? html("p", { class: "heading" }, `From ${from} to ${to}`) : [],
    input, html("button", { class: "main" }, action),
    ABOUT.examples.length ? html("p", { class: "examples" }, "Try:",
      ABOUT.examples.map((text) => button(text, () => enter(text)))) : []);
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = () => {
    input.value = input.value.replace(/\p{Surrogate}/gu, "\ufffd");
    const size = [...input.value].length, most = ABOUT.characters;
    const problem = !input.value.trim() ? "Type a sentence first."
      : size > most && `That is ${size.toLocaleString("en")} characters, and `
        + `the limit here is ${most.toLocaleString("en")}.`;
    if (problem) status.say(problem, "problem");
    remember(input.value);
    submit(problem ? null : input.value);
  };
  return { form, input, status, enter };
}

const linkTo = (text) => `#sentence=${encodeURIComponent(text)}`;
