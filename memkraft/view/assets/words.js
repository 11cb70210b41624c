// Finding a query's words in a text, whatever their endings, spacing and accents, and marking them.

const UNSPACED = /[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]/;
const WORD = new RegExp(`${UNSPACED.source}+|(?:(?!${UNSPACED.source})[\\p{L}\\p{N}\\p{M}])+|\\p{So}`, "gu");
const ENDING = /(?<=.{3})(?:ations?|ments?|ings?|ness|ies|ied|ers?|ed|es|ly|(?<!s)s|e|y|[аяыиоеую][ймхюя]?и?)$/;
const BARE_LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i" };
const FILLER = new Set(
  `a an and are as at be by can did do does for from how i in is it my of on or that the to was we what when where
  which who why with you`.split(/\s+/),
);
const MOST_TERMS = 24;
const MOST_MARKS = 2000;

/** In lower case and without accents. A place in the result is the same place in the text, if that is in NFC. */
const plain = (text) =>
  text
    .replace(/[\u00c0-\u024f\u0370-\u04ff\u1e00-\u1fff]/g, (letter) => letter.normalize("NFD")[0])
    .toLowerCase()
    .replace(/[øłđı]/g, (letter) => BARE_LETTERS[letter]);

/** What all forms of a word begin with: "renam" for "renaming", "tag" for "tagged". */
function stemOf(word) {
  const stem = word.replace(ENDING, "");
  return stem.length < word.length - 1 ? stem.replace(/(?<=..)([bdgmnprt])\1$/, "$1") : stem;
}

const escapePattern = (text) => text.replace(/[^\p{L}\p{N}\p{M}\p{So}]/gu, "\\$&");
const spacedAnyhow = (word) => [...word].map(escapePattern).join("[ -]?");
// The look behind comes last, so that the matcher can skip ahead to the word itself.
const atWordStart = (stem) => `${escapePattern(stem[0])}(?<![\\p{L}\\p{N}].)${spacedAnyhow(stem.slice(1))}`;

/** Korean, Chinese and Japanese are matched by pairs of characters, as in the library's search. */
function unspacedTerms(word) {
  if (word.length < 3) return [{ source: spacedAnyhow(word), weight: 1 }];
  const pairs = Array.from({ length: word.length - 1 }, (_, at) => word.slice(at, at + 2));
  // The last pair is often a particle or a verb's ending.
  return pairs.map((pair, at) => ({ source: spacedAnyhow(pair), weight: at === pairs.length - 1 ? 0.5 : 1 }));
}

function spacedTerm(word) {
  if (!/[\p{L}\p{N}]/u.test(word) || word.codePointAt(0) > 0xffff) return { source: escapePattern(word), weight: 1 };
  const stem = stemOf(word);
  // A very short stem begins too many other words.
  const rest = stem.length > 3 ? "\\p{L}*" : "\\p{L}?(?:s|es|ed|ing|er)?(?![\\p{L}\\p{N}])";
  return { source: atWordStart(stem) + rest, weight: 1 };
}

/** A query's terms, each with a `pattern` for plain text and a `weight`. */
function termsOf(query = "") {
  const words = plain(query.normalize("NFC")).match(WORD) ?? [];
  const telling = words.some((word) => !FILLER.has(word)) ? words.filter((word) => !FILLER.has(word)) : words;
  const terms = telling.flatMap((word) => (UNSPACED.test(word) ? unspacedTerms(word) : spacedTerm(word)));
  // "wiki links" also finds "wikilinks", and words that stand together count for more.
  const isSpaced = (word) => word && !UNSPACED.test(word);
  const pairs = telling.map((word, at) => [word, telling[at + 1]]).filter((pair) => pair.every(isSpaced));
  terms.push(...pairs.map((pair) => ({ ...spacedTerm(pair.join("")), weight: 0.3 })));
  // The query as it was typed, such as FOAM_DATE_WEEK, counts for more than its words apart.
  if (words.length > 1) terms.unshift({ source: words.map(escapePattern).join("[^\\p{L}\\p{N}]{0,3}"), weight: 1 });
  return terms.slice(0, MOST_TERMS).map(({ source, weight }) => ({ pattern: new RegExp(source, "gu"), weight }));
}

/** The stretches of `text` that the terms match, in order, with overlapping ones joined. */
function stretches(text, terms) {
  const folded = plain(text);
  const all = terms.flatMap(({ pattern }) => [...folded.matchAll(pattern)]);
  const found = [];
  for (const { index, 0: match } of all.sort((a, b) => a.index - b.index)) {
    const last = found.at(-1);
    if (last && index <= last.end) last.end = Math.max(last.end, index + match.length);
    else found.push({ start: index, end: index + match.length });
  }
  return found;
}

function marked(text, terms) {
  const composed = text.normalize("NFC");
  let done = 0;
  const parts = stretches(composed, terms).map(({ start, end }) => [
    composed.slice(done, start),
    el("mark", {}, composed.slice(start, (done = end))),
  ]);
  return [...parts.flat(), composed.slice(done)];
}

const weightIn = (text, terms) => {
  const folded = plain(text.normalize("NFC"));
  return terms.reduce((sum, { pattern, weight }) => sum + (folded.search(pattern) < 0 ? 0 : weight), 0);
};

/** Mark the terms under `root`. */
function highlight(root, terms) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (terms.length && texts.length < MOST_MARKS && walker.nextNode()) {
    if (weightIn(walker.currentNode.data, terms)) texts.push(walker.currentNode);
  }
  for (const text of texts) text.replaceWith(fill(new DocumentFragment(), marked(text.data, terms)));
}

/** The first of the `items` that weigh most. */
function heaviest(items, weigh) {
  const weights = items.map(weigh);
  return items[weights.indexOf(weights.reduce((a, b) => Math.max(a, b), 0))];
}

/** The mark that holds most of the terms, in the paragraph that does. */
function bestMark(root, terms) {
  const paragraphs = groupBy(root.querySelectorAll("mark"), (mark) => mark.closest("p, pre, tr, li, h2") ?? mark);
  const weigh = (node) => weightIn(node.textContent, terms);
  return heaviest(paragraphs.get(heaviest([...paragraphs.keys()], weigh)) ?? [], weigh);
}

/** A line's worth of `text` around its best match. */
function excerptOf(text, terms) {
  const unmarked = withoutComments(text).replace(/^\s*(?:[-*>]|#+) |`{3}\w*|`|\*\*|\[\[|\]\]|\]\(\S{0,300}\)/gm, "");
  const flat = unmarked.normalize("NFC").replace(/\s+/g, " ").trim();
  const best = heaviest(stretches(flat, terms), ({ start, end }) => weightIn(flat.slice(start, end), terms));
  const start = Math.max((best?.start ?? 0) - 24, 0);
  const cut = start ? `…${flat.slice(start).replace(/^\S{0,12} /, "")}` : flat;
  return marked(shorten(cut, 140), terms);
}
