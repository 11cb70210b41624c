// Markdown's blocks, with Obsidian's callouts.

const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6})[ \t]+(.*)/s;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)])( {1,4}|$)(.*)/s;
const QUOTE = /^ *> ?/;
const CALLOUT = /^\[!([\w-]{1,40})\]([+-]?) *(.*)/s;
const DEFINITION = /^ {0,3}\[([^[\]^][^[\]]{0,300})\]: +(<[^<>]+>|\S+)(?: +["'(].*)? *$/;
const FOOTNOTE = /^ {0,3}\[\^([^\s[\]]{1,100})\]: *(.*)/s;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const UNDERLINE = /^(?:={3,}|-{3,}) *$/;
const OPENERS = [FENCE, HEADING, RULE, ITEM, QUOTE, FOOTNOTE];

// Code comes first, since a comment's marks mean nothing in it. A comment that is never closed hides nothing.
const CODE_OR_COMMENT = new RegExp(
  [
    /^[ \t>]*(?:[-*+] |\d{1,9}[.)] )?(?<fence>`{3,}(?![^`\n]*`)|~{3,})[^]*?(?:^[ \t>]*\k<fence>|(?![^]))/.source,
    /(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*[-*+] ).*\n?)+/.source,
    /(?<!`)(?<ticks>`{1,9})(?!`).{1,1000}?(?<!`)\k<ticks>(?!`)/.source,
    /(?<comment>%%[^]*?%%|<!--(?:(?!<!--)[^])*?-->)/.source,
  ].join("|"),
  "gm",
);

const withoutComments = (text) => text.replace(CODE_OR_COMMENT, (...match) => (match.at(-1).comment ? "" : match[0]));
const indentOf = (line) => /^ */.exec(line)[0].length;
const opensBlock = (line) => !line.trim() || OPENERS.some((form) => form.test(line));
const anchorOf = (title) => fold(title).replace(/[^\p{L}\p{N}]/gu, "");
const listItem = (bullet, blocks, attributes) =>
  el("li", { class: "item", ...attributes }, muted(bullet), el("div", {}, blocks));

class Blocks {
  at = 0;

  constructor(lines, links, depth = 0) {
    Object.assign(this, { lines, links, depth });
  }

  all() {
    const blocks = [];
    while (this.at < this.lines.length) blocks.push(this.next(this.lines[this.at]));
    return blocks;
  }

  next(line) {
    const mayNest = this.depth < MOST_NESTING;
    if (!line.trim() || DEFINITION.test(line)) return void this.take();
    if (FENCE.test(line)) return this.fenced(line);
    if (FOOTNOTE.test(line) && !this.depth) return this.footnote();
    if (HEADING.test(line)) return this.heading(...HEADING.exec(this.take()).slice(1));
    if (RULE.test(line)) return this.take() && el("hr");
    if (ITEM.test(line) && mayNest) return this.list();
    if (QUOTE.test(line) && mayNest) return this.quote();
    if (line.includes("|") && TABLE_RULE.test(this.lines[this.at + 1] ?? "")) return this.table();
    if (indentOf(line) >= 4 && !this.depth) return this.indented();
    return this.paragraph();
  }

  take() {
    return this.lines[this.at++];
  }

  takeWhile(belongs) {
    const from = this.at;
    while (this.at < this.lines.length && belongs(this.lines[this.at])) this.at++;
    return this.lines.slice(from, this.at);
  }

  inline(text) {
    return inlineMarkdown(text, this.links);
  }

  nested(lines) {
    return new Blocks(lines, this.links, this.depth + 1).all();
  }

  fenced(opening) {
    const [, fence] = FENCE.exec(this.take());
    const lines = this.takeWhile((line) => !line.trim().startsWith(fence) || line.trim().replaceAll(fence[0], ""));
    this.take();
    return el("pre", {}, lines.map((line) => line.slice(Math.min(indentOf(line), indentOf(opening)))).join("\n"));
  }

  indented() {
    const lines = this.takeWhile((line) => indentOf(line) >= 4 || !line.trim());
    return el("pre", {}, lines.map((line) => line.slice(4)).join("\n").trimEnd());
  }

  heading(marks, title) {
    const attributes = { class: `heading level-${marks.length}`, role: "heading", "aria-level": marks.length + 2 };
    return el("p", attributes, this.inline(title.trimEnd().replace(/ #+$/, "")));
  }

  paragraph() {
    const isTable = () => TABLE_RULE.test(this.lines[this.at + 1] ?? "");
    const lines = [this.take(), ...this.takeWhile((line) => !opensBlock(line) && !UNDERLINE.test(line) && !isTable())];
    const text = lines.map((line) => line.trim()).join("\n");
    if (UNDERLINE.test(this.lines[this.at] ?? "")) return this.heading(this.take()[0] === "=" ? "#" : "##", text);
    const [, words, block] = /^(.*?)(?:\s\^([\w-]{1,60}))?$/s.exec(text);
    return el("p", { "data-block": block }, this.inline(words));
  }

  /** Numbers count on from the first, whatever the others say. Another kind of marker starts another list. */
  list() {
    const markOf = (line = "") => (RULE.test(line) ? undefined : ITEM.exec(line)?.[2]);
    const first = markOf(this.lines[this.at]);
    const sign = first.at(-1);
    const items = [];
    while (markOf(this.lines[this.at])?.endsWith(sign)) {
      items.push(this.item(first === sign ? "•" : `${parseInt(first, 10) + items.length}${sign}`));
    }
    return el("ul", {}, items);
  }

  /** The lines that are indented further than `indent`, or simply wrap, less `width` columns. */
  continuation(indent, width) {
    const belongs = (line) =>
      !line.trim() || indentOf(line) > indent + 1 || (!opensBlock(line) && this.lines[this.at - 1].trim());
    return this.takeWhile(belongs).map((line) => line.slice(Math.min(indentOf(line), width)));
  }

  item(marker) {
    const [, indent, mark, gap, text] = ITEM.exec(this.take());
    const rest = this.continuation(indent.length, indent.length + mark.length + gap.length);
    const box = /^\[([ xX])\] /.exec(text);
    const bullet = box ? (box[1] === " " ? "☐" : "☑") : marker;
    return listItem(bullet, this.nested([text.slice(box ? 4 : 0), ...rest]));
  }

  /** It is drawn at the end of the note. */
  footnote() {
    const [, name, text] = FOOTNOTE.exec(this.take());
    this.links.footnotes.get(fold(name)).push(text, ...this.continuation(0, 4));
  }

  quote() {
    const lines = this.takeWhile((line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
    const callout = CALLOUT.exec(lines[0]);
    if (!callout) return el("blockquote", {}, this.nested(lines));
    const [, kind, folding, title] = callout;
    const tone = /warn|caution|danger|error|fail|bug|important/i.test(kind) ? "alert" : "";
    return el("details", { class: `callout ${tone}`, open: folding !== "-" && "" },
      el("summary", {}, title ? this.inline(title) : kind[0].toUpperCase() + kind.slice(1).toLowerCase()),
      this.nested(lines.slice(1)),
    );
  }

  table() {
    const [head, , ...rows] = this.takeWhile((line) => line.includes("|"));
    // The bar of [[note|label]] does not end a cell.
    const cells = (row) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|(?![^[|]{0,200}\]\])/);
    const draw = (tag) => (row) => el("tr", {}, cells(row).map((cell) => el(tag, {}, this.inline(cell.trim()))));
    return el("div", { class: "scrolls" }, el("table", {}, draw("th")(head), rows.map(draw("td"))));
  }
}

/** Those that are cited, with those that they cite in turn, and then the others. */
function footnoteList(links) {
  const items = [];
  const add = (lines) => {
    const number = items.length + 1;
    const blocks = new Blocks(lines, links, 1).all();
    items.push(listItem(`${number}.`, blocks, { "data-block": `footnote-${number}` }));
  };
  for (const lines of links.cited) add(lines);
  for (const lines of links.footnotes.values()) {
    if (lines.length && !links.cited.includes(lines)) add(lines);
  }
  return items.length > 0 && el("ul", { class: "footnotes", "aria-label": "Footnotes" }, items);
}

/** `toNotes` has the `wiki` and `to` that `inlineMarkdown` needs. */
function markdown(text, toNotes) {
  const lines = text.split("\n").map((line) => line.replace(/^[ \t]+/, (indent) => indent.replaceAll("\t", "    ")));
  const matching = (form) => lines.map((line) => form.exec(line)).filter(Boolean);
  const definitions = new Map(matching(DEFINITION).map(([, name, target]) => [fold(name), target]));
  const footnotes = new Map(matching(FOOTNOTE).map(([, name]) => [fold(name), []]));
  const links = { ...toNotes, definitions, footnotes, cited: [] };
  return el("div", { class: "prose" }, new Blocks(lines, links).all(), footnoteList(links));
}
