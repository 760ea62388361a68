// data/tokenizer.py, with SentencePiece's BPE beneath it.

const FIRST_BYTE = 4, FIRST_PIECE = FIRST_BYTE + 256;
const inBytes = (text) =>
  [...new TextEncoder().encode(text)].map((byte) => FIRST_BYTE + byte);

class Tokenizer {
  constructor(pieces) {
    this.pieces = pieces;
    this.ids = new Map(pieces.map((piece, id) => [piece, id]).slice(FIRST_PIECE));
    this.letters = new Set([...this.ids.keys()].join(""));
  }

  encode(text) {
    const known = (letter) => this.letters.has(letter);
    const [first, ...rest] = [...text].map((letter) => {
      const parts = [...letter.normalize("NFD")];
      return !known(letter) && parts.length > 1 && parts.every(known)
        ? parts.join("") : letter;
    }).join("").split("▁");
    return [...this.merged(first), ...rest.flatMap((part) => {
      const [word, ...words] = part.split(" "), tail = words.join(" ");
      return [...inBytes(`▁${word}`),
        ...tail ? this.merged(tail) : inBytes(words.length ? " " : "")];
    })];
  }

  // Pieces are numbered in the order in which BPE learned them.
  merged(text) {
    const parts = text ? [...` ${text}`.replaceAll(" ", "▁")] : [];
    for (;;) {
      const ranks = parts.slice(1)
        .map((right, i) => this.ids.get(parts[i] + right) ?? Infinity);
      const first = Math.min(...ranks);
      if (first === Infinity)
        return parts.flatMap((part) => this.ids.get(part) ?? inBytes(part));
      parts.splice(ranks.indexOf(first), 2, this.pieces[first]);
    }
  }

  spellings(ids) {
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    return ids.map((id) => {
      const bytes = id < FIRST_PIECE ? [id] : inBytes(this.pieces[id].replaceAll("▁", " "));
      return decoder.decode(Uint8Array.from(bytes, (b) => b - FIRST_BYTE), { stream: true });
    });
  }

  decode(ids) {
    const bytes = ids.flatMap((id) =>
      id < FIRST_PIECE ? id : inBytes(this.pieces[id].replaceAll("▁", " ")));
    return new TextDecoder()
      .decode(Uint8Array.from(bytes, (id) => id - FIRST_BYTE)).replace(/^ /, "");
  }
}
