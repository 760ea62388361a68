// `clean` of data/text.py, and data/typed/ up to the model's input. No pattern
// is copied here: scripts.py passes them on.

const compiled = {};
const pattern = (name, flags = "") => compiled[name + flags]
  ??= new RegExp(PATTERNS[name][0], PATTERNS[name][1] + flags);
const has = (name, text) => pattern(name).test(text);
const all = (name, text) => text.match(pattern(name, "g")) ?? [];
const sub = (name, text, by) => text.replace(pattern(name, "g"), by);

const straight = (text) => [...text]
  .map((c) => String.fromCodePoint(STRAIGHT[c.codePointAt(0)] ?? c.codePointAt(0)))
  .join("");

function clean(text) {
  text = sub("_LIGATURE", text, (found) => found.normalize("NFKC"));
  text = sub("_INVISIBLE", text, "").normalize("NFC");
  return sub("_CONTROL", text, " ").split(/[\s\x85]+/).filter(Boolean).join(" ");
}

function cased(text) {
  const upper = /\p{Upper}/u.test(text) && !/[\p{Lower}\p{Lt}]/u.test(text);
  return sub("first_letter", upper ? text.toLowerCase() : text, (c) => c.toUpperCase());
}

class Conventions {
  constructor({ alphabet, decimal_comma, quotes = "" }) {
    Object.assign(this, { decimal_comma, quotes });
    this.structure = new RegExp(STRUCTURE.replaceAll("{ALPHABET}", alphabet), "gu");
  }

  sentences(line) {
    const [bare, kept, originals] = this.mask(clean(line));
    const masked = bare && all("indent", line)[0] + bare;
    const unmask = (text, from = kept) => sub("slot", text, () => from.shift());
    let at = 0;
    return this.numbers(masked).split(pattern("boundary")).map((part) => {
      const [, before, text, after] = has("letter", part)
        ? pattern("bare").exec(part) ?? pattern("marked").exec(part) : [, part, "", ""];
      const lead = unmask(before), inner = kept.splice(0, all("slot", text).length);
      const sentence = Sentence.unmasked(
        cased(sub("loose_space", text, "")), inner, lead, unmask(after));
      // For the page's link to this sentence.
      sentence.typed = unmask(masked.slice(at, at += part.length), originals).trim();
      return sentence;
    });
  }

  // The masked line; its structure for the translation; and the same as typed.
  mask(line) {
    const kept = [], originals = [];
    const masked = line.replace(this.structure, (original, ...groups) => {
      const standIn = STAND_INS[groups.indexOf(original)];
      if (standIn === "'") return standIn;
      originals.push(original);
      if (standIn === "②") original = this.numbers(original);
      else if ("“”".includes(standIn) && this.quotes.length === 2)
        original = this.quotes[+(standIn === "”")];
      kept.push(original);
      return standIn;
    });
    return [masked, kept, originals];
  }

  numbers(text) {
    return this.decimal_comma ? sub("amount", text, (number) =>
      number.replace(/[.,]/g, (mark) => mark === "." ? "," : ".")) : text;
  }
}

class Sentence {
  constructor(text, before = "", after = "", hidden = [], wraps = [], masked = "", kept = []) {
    Object.assign(this, { text, before, after, hidden, wraps, masked, kept });
  }

  static unmasked(masked, kept, before, after) {
    const originals = [...kept], stack = [new Wrap()], hidden = [], wraps = [];
    let text = "";
    for (const c of sub("tight_item", masked, " ")) {
      let shown = straight(c);
      if ("①②☺".includes(c)) {
        shown = PLACEHOLDERS[hidden.length % PLACEHOLDERS.length];
        hidden.push([shown, originals.shift()]);
      } else if (c in PAIRS) {
        if (!READ.includes(c)) shown = "";
        stack.push(new Wrap({ opening: originals.shift(), kind: c,
          start: (text + shown).length, earlier: wraps.length }));
      } else if (Object.values(PAIRS).includes(c) || c === "†") {
        if (!READ.includes(c)) shown = "";
        const open = PAIRS[stack.at(-1).kind] === c
          ? stack.pop() : { ...stack.at(-1), opening: "" };
        wraps.push(
          new Wrap({ ...open, kind: c, closing: originals.shift(), end: text.length }));
      }
      if (shown !== " " || text && !text.endsWith(" ")) text += shown;
    }
    wraps.push(...stack.slice(1).reverse()
      .map((wrap) => new Wrap({ ...wrap, end: text.length })));
    return new Sentence(text.trimEnd(), before, after, hidden, wraps, masked, kept);
  }

  lostNumber(translation) {
    const [typed, written] = [this.text, sub("loop", translation, "$1")]
      .map((text) => all("number", text.replaceAll(" %", "%")));
    return typed.some((number) =>
      !written.includes(number) || !written.splice(written.indexOf(number), 1));
  }

  hidingNumbers() {
    const originals = [...this.kept], kept = [];
    const masked = sub("slot_or_number", this.masked, (found) => {
      kept.push(has("slot", found) ? originals.shift() : found);
      return has("slot", found) ? found : "①";
    });
    return Sentence.unmasked(masked, kept, this.before, this.after);
  }

  restore(target, source, attention) {
    const whole = new Wrap(), [said, written] = this.repaired(target);
    const words = [new Word(this.before), ...said];
    for (const word of words) word.inside = whole;
    const [typed, read] = this.repaired(source);
    const links = this.wraps.length && align(said, typed, attention);
    for (const [at, wrap] of [...this.wraps.entries()].reverse()) {
      const wrapped = this.text.slice(wrap.start, wrap.end);
      const low = all("mark", this.text.slice(0, wrap.start)).length;
      const high = low + all("mark", wrapped).length;
      const shares = new Map(READ.includes(wrap.kind) && written.join() === read.join()
        ? said.map((word) => [word, +(low <= word.marks && word.marks <= high)])
        : [...links].map(([word, row]) => [word, wrap.share(typed, row)]));
      const outer = this.wraps.slice(at + 1).find(({ earlier }) => earlier <= at);
      wrap.place(words, outer ?? whole, shares, wrapped);
    }
    return [...words, new Word(this.after)].filter(({ text }) => text);
  }

  repaired(pieces) {
    let said = splitWords(pieces, has("loop", this.text));
    if (!said.some(({ text }) => has("letter", text)))
      said = splitWords([this.text]).map(({ text }) => new Word(text));
    const waiting = [...this.hidden], marks = [], words = [new Word(" ")];
    for (const word of said) {
      const last = words.at(-1).text, at = waiting.findIndex(([mark]) => mark === word.text);
      word.marks = marks.length;
      if (has("mark", word.text)) marks.push(straight(word.text));
      else if (at >= 0) {
        word.original = waiting.splice(at, 1)[0][1];
        appendWord(words, word);
      } else if (PLACEHOLDERS.includes(word.text)) {
        if (last === " " && words.length > 1) words.pop();
      } else if (word.text !== " " || last !== " ") appendWord(words, word);
    }
    let end = words.length;
    while (end && ".!? ".includes(words[end - 1].text)) end--;
    words.splice(end, 0, ...waiting.flatMap(([mark, original]) =>
      [new Word(" "), new Word(mark, { original })]));
    return [words.slice(1, words.at(-1).text === " " ? -1 : undefined), marks];
  }
}
