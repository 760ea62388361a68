// data/typed/words.py.

const total = (numbers) => numbers.reduce((sum, x) => sum + x, 0);

class Word {
  constructor(text, more) {
    Object.assign(this,
      { text, pieces: [], start: 0, original: "", marks: 0, inside: null }, more);
  }

  span(scores) {
    const scored = !this.original && this.pieces.length && scores.length;
    return {
      text: this.original || this.text,
      probability: scored ? Math.exp(total(this.pieces.map((at) => scores[at]))) : null,
    };
  }
}

class Wrap {
  constructor(fields) {
    Object.assign(this,
      { opening: "", closing: "", kind: "", start: 0, end: 0, earlier: 0 }, fields);
  }

  share(source, links) {
    const inside = ({ text, start }) => this.start - text.length < start && start < this.end;
    return total(links.filter((_, at) => inside(source[at]))) / (total(links) || 1);
  }

  place(words, parent, shares, wrapped) {
    const free = words.filter(({ inside }) => inside === parent);
    const top = Math.max(...free.map((word) => shares.get(word) ?? 0)) || 1;
    const punctuation = has("stop", wrapped) ? 1e-5 : -1e-5;
    const opened = words.indexOf(free[0]) + 1;
    let first = opened, start = opened, end = opened, sum = 0, best = SMALL;
    words.forEach((word, at) => {
      if (sum < SMALL) [first, sum] = [at, 0];
      if (word.inside !== parent) sum = 0;
      else if (word.text !== " ")
        sum += shares.has(word) ? shares.get(word) / top - 0.5 : punctuation;
      if (sum > best) [start, end, best] = [first, at + 1, sum];
    });
    if (!this.opening) start = opened;
    if (!this.closing) end = words.length;
    for (const word of words.slice(start, end))
      if (word.inside === parent) word.inside = this;
    words.splice(end, 0, new Word(this.closing));
    words.splice(start, 0, new Word(this.opening, { inside: this }));
  }
}

function splitWords(spellings, loops = true) {
  let text = spellings.join(""), used = 0;
  const owners = spellings.flatMap((piece, at) => Array(piece.length).fill(at));
  for (const loop of loops ? [] : [...text.matchAll(pattern("loop", "g"))].reverse()) {
    const kept = loop.index + loop[1].length, end = loop.index + loop[0].length;
    text = text.slice(0, kept) + text.slice(end);
    owners.splice(kept, end - kept);
  }
  const words = [];
  for (const { 0: found, index } of text.matchAll(pattern("word", "g"))) {
    if (clean(found)) {
      const first = Math.min(used, owners[index]);
      used = owners[index + found.length - 1] + 1;
      const pieces = Array.from({ length: used - first }, (_, at) => first + at);
      words.push(new Word(clean(found), { pieces, start: index - 1 }));
    } else if (words.length) words.push(new Word(" "));
  }
  return words.at(-1)?.text === " " ? words.slice(0, -1) : words;
}

function appendWord(words, word) {
  const text = words.slice(-2).map((each) => each.text).join("");
  if (has("fused", `${[...text].slice(-2).join("")}|${word.text}`))
    words.push(new Word(" "));
  words.push(word);
}

function align(target, source, attention) {
  const link = (word, other) => {
    if (!has("worded", other.text)) return 0;
    const sum = total(word.pieces.flatMap((t) => other.pieces.map((s) => attention[t][s])));
    const same = word.text === other.text && word.original === other.original;
    const sure = !(word.pieces.length && has("small", word.text));
    return sum / (word.pieces.length || 1) + COPIED * (same && sure);
  };
  return new Map(target.filter(({ text }) => has("worded", text))
    .map((word) => [word, source.map((other) => link(word, other))]));
}
