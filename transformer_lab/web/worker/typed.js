// `clean` of data/text.py, and data/typed.py. Their named patterns are not
// copied here: export.py passes them on.

const pattern = (name, flags = "") =>
  new RegExp(PATTERNS[name][0], PATTERNS[name][1] + flags);
const has = (name, text) => pattern(name).test(text);
const whole = (name, text) =>
  new RegExp(`^(?:${PATTERNS[name][0]})$`, PATTERNS[name][1]).exec(text);

// Python's methods of the same names.
const split = (text) => text.split(/[\s\x85]+/).filter(Boolean);
const count = (text, letter) => text.split(letter).length - 1;
const isupper = (text) => /\p{Upper}/u.test(text) && !/[\p{Lower}\p{Lt}]/u.test(text);
const islower = (text) => /\p{Lower}/u.test(text) && !/[\p{Upper}\p{Lt}]/u.test(text);
const title = (text) => text.replace(/(\p{Cased})(\p{Cased}*)/gu,
  (_, first, rest) => first.toUpperCase() + rest.toLowerCase());
const istitle = (text) => /\p{Cased}/u.test(text)
  && !/(?<!\p{Cased})\p{Lower}|\p{Cased}[\p{Upper}\p{Lt}]/u.test(text);

const hasLetter = (text) => /\p{L}/u.test(text);
const straight = (text) => [...text]
  .map((c) => String.fromCodePoint(STRAIGHT[c.codePointAt(0)] ?? c.codePointAt(0)))
  .join("");

function clean(text) {
  return split(text
    .replace(pattern("_LIGATURE", "g"), (found) => found.normalize("NFKC"))
    .replace(pattern("_INVISIBLE", "g"), "").normalize("NFC")
    .replace(pattern("_CONTROL", "g"), " ")).join(" ");
}

function hide(original, hidden) {
  hidden.push([PLACEHOLDERS[hidden.length % PLACEHOLDERS.length], original]);
  return hidden.at(-1)[0];
}

class Sentence {
  constructor(text, before = "", after = "", hidden = []) {
    Object.assign(this, { text, before, after, hidden });
  }

  lostNumber(translation) {
    const found = translation.match(/[0-9]+/g) ?? [];
    return (this.text.match(/[0-9]+/g) ?? []).some((number) =>
      !found.includes(number) || !found.splice(found.indexOf(number), 1));
  }

  hidingNumbers() {
    const hidden = [...this.hidden];
    const text = this.text.replace(
      /[0-9]+(?:[.,:/-][0-9]+| [0-9]{3,})*/g, (number) => hide(number, hidden));
    return new Sentence(text, this.before, this.after, hidden);
  }

  restore(translation) {
    if (!has("_LOOP", this.text))
      translation = translation.replace(pattern("_LOOP", "g"), "$1");
    if (!hasLetter(translation)) translation = this.text;
    const waiting = [...this.hidden];
    const text = translation.replace(new RegExp(`[${PLACEHOLDERS}]`, "g"), (found) => {
      const index = waiting.findIndex(([mark]) => mark === found);
      return index < 0 ? "" : waiting.splice(index, 1)[0][1];
    });
    const body = waiting.length ? text.replace(/[.!?]+$/, "") : text;
    const dropped = waiting.map(([, original]) => ` ${original}`).join("");
    return this.before + body + dropped + text.slice(body.length) + this.after;
  }
}

class Conventions {
  constructor({ alphabet, decimal_comma }) {
    Object.assign(this, { alphabet, decimal_comma });
  }

  tidy(sentence) {
    return this.numbers(straight(isupper(sentence) ? sentence.toLowerCase() : sentence))
      .replace(/^./u, (first) => first.toUpperCase());
  }

  sentences(line) {
    const words = split(straight(line).replace(pattern("_EMOJI", "g"), " $& ")
      .replace(/ +([.,!?]+)(?!\S)/g, "$1"));
    const found = [];
    let start = 0, quotedUntil = 0;
    words.forEach((word, at) => {
      if (word.startsWith('"') && count(word, '"') === 1) {
        const end = words.slice(at + 1, at + SHORT_QUOTATION)
          .findIndex((ahead) => ahead.includes('"'));
        quotedUntil = end < 0 ? 0 : at + 1 + end;
      }
      if (at + 1 === words.length
          || at >= quotedUntil && endsSentence(word, words[at + 1])) {
        const typed = words.slice(start, at + 1); // for the page's link to it
        found.push(Object.defineProperty(
          this.sentence(typed), "typed", { value: typed.join(" ") }));
        start = at + 1;
      }
    });
    return found;
  }

  sentence(words) {
    const parts = words.map((word) => whole("_WORD", word).slice(1));
    if (!parts.some(([, core]) => hasLetter(core) && !this.verbatim(core)))
      return new Sentence("", words.join(" "));
    const counts = words.map((word) =>
      /[\p{L}\p{N}_]|[.!?]$/u.test(word) && !whole("_EMOJI", word));
    const first = counts.indexOf(true), end = counts.lastIndexOf(true) + 1;
    let before = words.slice(0, first).map((word) => `${word} `).join("");
    let after = words.slice(end).map((word) => ` ${word}`).join("");
    const hidden = [];
    let text = parts.slice(first, end).map(([left, core, right]) => {
      if (whole("_EMOJI", left + core + right))
        [left, core, right] = ["", left + core + right, ""];
      if (this.verbatim(core)) core = hide(this.numbers(core), hidden);
      return left + core + right;
    }).join(" ");
    if (count(text, '"') === 1) {
      if (text.startsWith('"')) before += '"';
      if (text.endsWith('"')) after = `"${after}`;
      text = text.replace(/^"|"$/, "");
    }
    return new Sentence(this.tidy(text), before, after, hidden);
  }

  verbatim(word) {
    return has("_ADDRESS", word) || Boolean(whole("_EMOJI", word))
      || [...word].some((c) => /[\p{Sc}\p{So}]/u.test(c)
        || !(/[\p{ASCII}\p{P}]/u.test(c) || this.alphabet.includes(c)));
  }

  numbers(text) {
    if (!this.decimal_comma || has("_ADDRESS", text) && !text.includes(" "))
      return text;
    return text.replace(pattern("_ENGLISH_NUMBER", "g"), (number, at) =>
      /\s[A-Z][\p{L}\p{N}_]* $/u.test(text.slice(0, at)) && !number.includes(",")
        ? number : number.replace(/[.,]/g, (mark) => mark === "." ? "," : "."));
  }
}

function endsSentence(word, following) {
  const [initial] = following;
  if (whole("_EMOJI", word)) return isupper(initial);
  if (!has("_STOP", word)) return false;
  if (!/[.!?]$/.test(word) || word.endsWith("..")) return !islower(initial);
  if (whole("_SHORT_FORM", isupper(following) ? title(word) : word))
    return islower(word) && count(word, ".") > 1 && istitle(following);
  return !(istitle(word) && [...word].length < 5 && /\p{Nd}/u.test(initial));
}
