// Markdown within a paragraph. HTML stays text, and no image is loaded.

// Every repetition is bounded, so that no note can make matching slow.
const LABEL = /(?:[^[\]\\]|\\.|\[[^[\]]{0,200}\]){0,400}/.source;
const TARGET = /<[^<>\n]{0,1000}>|(?:[^\s()]|\([^\s()]{0,99}\)){0,2000}/.source;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~\n])/.source,
    /(?<!`)(?<ticks>`{1,9})(?!`)(?<code>[^]{1,1000}?)(?<!`)\k<ticks>(?!`)/.source,
    /(?<lineBreak><br ?\/?>)/.source,
    `\\[\\^(?<footnote>[^\\s[\\]]{1,100})\\]|\\^\\[(?!\\[)(?<aside>${LABEL})\\]`,
    /!?\[\[(?<wikilink>[^[\]\n]{1,500})\]\]/.source,
    `(?<image>!)?\\[(?<label>${LABEL})\\]\\((?<target>${TARGET})(?: {1,9}["'][^\\n]{0,300}?["'])?\\)`,
    /\[(?<reference>[^[\]\n]{1,300})\](?:\[(?<name>[^[\]\n]{0,300})\])?/.source,
    /<(?<bracketed>https?:[^\s<>]{1,2000})>|(?<bare>\bhttps?:\/\/[^\s<>"]{0,2000}[^\s<>".,;:!?)\]*_~'])/.source,
    /(?<entity>&(?:[a-zA-Z][a-zA-Z\d]{1,31}|#\d{1,7}|#[xX][\da-fA-F]{1,6});)/.source,
    /(?<run>\*+|_+|~~+|==+)/.source,
  ].join("|"),
  "g",
);
const EMPHASIS = { "*": "em", "**": "strong", _: "em", __: "strong", "~~": "del", "==": "u" };
const MOST_NESTING = 20;

const decodedEntities = new Map();

/** The browser knows all 2,000 names. `written` is one entity and nothing else, so it can only give characters. */
function decodeEntity(written) {
  if (!decodedEntities.has(written)) {
    const decoded = new DOMParser().parseFromString(`<body>${written}`, "text/html").body.textContent;
    // Of an unknown name such as `&notes;`, HTML would decode the start.
    decodedEntities.set(written, /.;$/.test(decoded) ? written : decoded);
  }
  return decodedEntities.get(written);
}

/** Footnotes are numbered in the order in which they are cited. */
function citeFootnote(lines, links) {
  if (!links.cited.includes(lines)) links.cited.push(lines);
  const number = links.cited.indexOf(lines) + 1;
  return el("sup", {}, links.to(`#^footnote-${number}`, String(number)));
}

/** A run of `*`, `_`, `~` or `=`. An underscore inside a word is only an underscore. */
function delimiter(text, { index, 0: run }) {
  const [before, after] = [text[index - 1] ?? " ", text[index + run.length] ?? " "];
  const inWord = (letter) => (run[0] === "_" || run[0] === "=") && /[\p{L}\p{N}]/u.test(letter);
  return { run, opens: /\S/.test(after) && !inWord(before), closes: /\S/.test(before) && !inWord(after) };
}

/** Pair the delimiters among `tokens`, innermost first. One without a partner stays as it is written. */
function emphasised(tokens) {
  const parts = [];
  const open = [];
  for (const token of tokens) {
    while (token.closes && token.run) {
      const at = open.findLastIndex((other) => other.run[0] === token.run[0]);
      const opener = open[at];
      const mark = opener && token.run.slice(0, Math.min(opener.run.length, 2));
      // In `*a**b**c*`, the first `**` opens.
      const opensInstead = token.opens && opener?.run.length + token.run.length === 3;
      if (!EMPHASIS[mark] || opensInstead) break;
      const inner = parts.splice(opener.place + 1);
      parts.push(el(EMPHASIS[mark], {}, inner.map((part) => part.run ?? part)));
      [opener.run, token.run] = [opener.run.slice(mark.length), token.run.slice(mark.length)];
      open.length = opener.run ? at + 1 : at;
    }
    const waits = token.opens && token.run && open.length < MOST_NESTING;
    if (waits) open.push(Object.assign(token, { place: parts.length }));
    parts.push(token);
  }
  return parts.map((part) => part.run ?? part);
}

/**
 * `links` has `wiki(text)`, `to(target, label)`, the `definitions` and `footnotes` by name, and the footnotes `cited`
 * so far. A link's label gets no `links`.
 */
function inlineToken(text, match, links) {
  const { escaped, code, lineBreak, wikilink, image, label, target, reference, name } = match.groups;
  const { entity, footnote, aside } = match.groups;
  const url = match.groups.bracketed ?? match.groups.bare?.replaceAll("\\", "");
  if (match.groups.run) return delimiter(text, match);
  if (code) return el("code", {}, code.replace(/^ (.*) $/s, "$1"));
  if (escaped || entity) return escaped ?? decodeEntity(entity);
  if (lineBreak) return el("br");
  if (footnote || aside != null) {
    const lines = footnote ? links?.footnotes?.get(fold(footnote)) : [aside];
    return lines && links?.cited ? citeFootnote(lines, links) : match[0];
  }
  if (wikilink) return links?.wiki(wikilink) ?? (match[0][0] === "!" ? muted(`Attachment: ${wikilink}`) : match[0]);
  if (url) return links?.to(url, url) ?? url;
  if (label != null) {
    const file = shorten(target.slice(target.lastIndexOf("/") + 1), 40);
    const shown = image ? `Image: ${label || file}` : inlineMarkdown(label || target);
    return links?.to(target, shown) ?? shown;
  }
  const defined = links?.definitions.get(fold(name || reference));
  if (defined) return links.to(defined, inlineMarkdown(reference));
  return ["[", inlineMarkdown(reference), "]", name != null && `[${name}]`];
}

function inlineMarkdown(text, links) {
  const tokens = [];
  let done = 0;
  for (const match of text.matchAll(INLINE)) {
    tokens.push(text.slice(done, match.index), inlineToken(text, match, links));
    done = match.index + match[0].length;
  }
  return emphasised([...tokens, text.slice(done)]);
}
