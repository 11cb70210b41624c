// One note: its mark, its badges, its text and its links.

const SHAPES = {
  facts: "M-.85-.85h1.7v1.7h-1.7z",
  memory: "M0-1.2 1.2 0 0 1.2-1.2 0z",
  context: "M0-1.15 1.15.85h-2.3z",
  note: "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
};

/** Shape shows the kind, colour the tier, and fading the decay. */
function noteShape(note, radius) {
  const d = SHAPES[CONTEXT.includes(note.kind) ? "context" : note.kind] ?? SHAPES.note;
  const shape = svg("path", { d, class: `shape ${note.tier ?? "missing"}`, transform: `scale(${radius})` });
  if (note.weight < 1) shape.style.opacity = 0.15 + 0.7 * note.weight;
  return shape;
}

const noteMark = (note) =>
  svg("svg", { class: "mark", viewBox: "-7 -7 14 14", "aria-hidden": true }, noteShape(note, 5));
const factsScope = ({ kind, scope }) => kind === "facts" && scope && muted(` in ${scope}`);
const noteLabel = (note) => [note.label, note.folder && muted(` ${note.folder}`), factsScope(note)];
const noteName = (note) => [noteMark(note), el("span", { class: "name" }, noteLabel(note))];
const noteButton = (note) => button(noteName(note), () => openNote(note), { class: "choice", "data-key": note.path });

function searchResult({ note, excerpt, guess }, query) {
  const standing = note.superseded ? "superseded" : note.status === "tentative" && "tentative";
  return [
    noteName(note),
    standing && badge(standing, "warn"),
    !isLive(note) && badge("tombstoned", "warn"),
    guess && badge("guess"),
    excerpt && el("span", { class: "excerpt" }, excerptOf(excerpt, termsOf(query))),
  ];
}

const scopeBadge = (scope) =>
  badge(scope ? `${membersOf.get(scope) ? "channel" : "project"}: ${scope}` : "all projects");

/** Who reads a channel. A project has no such line. */
function membersLine(scope) {
  const members = membersOf.get(scope);
  const listed = members?.length ? members.map((name) => badge(name)) : muted("none listed");
  return members && el("div", { class: "badges members" }, muted("Members:"), listed);
}

/** What tells look-alikes apart. */
const noteOrigin = (note) =>
  el("span", { class: "origin" }, scopeBadge(note.scope), ` ${isoMinute(note.changed)} `, el("code", {}, note.id));

function noteBadges(note) {
  const status = note.status ?? ((note.external || note.kind === "memory") && "confirmed");
  return el("div", { class: "badges" },
    note.tier && badge(note.tier, note.tier),
    note.kind === "tombstone" && badge("tombstoned", "warn"),
    status && badge(status, status === "tentative" && "warn"),
    note.superseded && badge("superseded", "warn"),
    note.external && badge("external", status === "tentative" && "alert"),
    note.weight < 1 && badge(`decayed to ${Number(note.weight.toPrecision(2))}`),
    (note.scope || ["memory", "facts"].includes(note.kind)) && scopeBadge(note.scope),
  );
}

/** Who wrote a note and when, and how it was checked. */
function byline(note) {
  const [author, evidence, checker] = ["author", "evidence", "confirmed_by"].map((name) => property(note, name));
  const cited = note.source && !note.external && `Source: ${note.source}`;
  const isChecked = evidence && note.status !== "tentative";
  return el("div", { class: "muted byline" },
    paragraph([author && `By ${author}`, isoMinute(note.changed), cited].filter(Boolean).join(" · ")),
    isChecked && paragraph("Confirmed", checker && ` by ${checker}`, `: ${evidence}`),
  );
}

/** What the links in a note's text become. Only a web address leaves the page, and it is told nothing of it. */
function linksOf(note) {
  const key = (name) => fold(name).replace(/\.md$/, "");
  const targets = new Map(note.links.map(({ spelled, target }) => [key(spelled), target]));
  const inside = (target, label, part) =>
    target && button(label, () => openNote(target, { at: part }), { class: `link to-${target.kind}` });
  return {
    definitions: new Map(),
    wiki(written) {
      const [spelled, label] = written.split(/\\?\|/);
      const [name, ...parts] = spelled.split("#");
      const whole = targets.get(key(spelled));
      const shown = label || (whole ? spelled : [name, ...parts].filter(Boolean).join(" › "));
      return whole ? inside(whole, shown) : inside(name ? targets.get(key(name)) : note, shown, parts.at(-1));
    },
    to(written, label) {
      const href = written.replace(/^<|>$/g, "");
      if (/^https?:\/\//i.test(href)) return el("a", { href, title: href, target: "_blank", rel: "noreferrer" }, label);
      const [file, part = ""] = href.split("#");
      const target = file ? note.addresses.get(file) : note;
      return inside(target, label, unescaped(part)) ?? el("abbr", { title: href }, label);
    },
  };
}

/** Keys and their items. In a `note` that is trusted, links in them work. */
function pairsTable(pairs, note) {
  const links = note && !note.external && linksOf(note);
  const item = (text) => paragraph(links && /\[|:\/\//.test(text) ? inlineMarkdown(text, links) : text);
  const cell = (items) => (items.length > 20 ? paged(items, item, { size: 20 }) : items.map(item));
  const row = ([key, items]) => el("tr", {}, el("th", { scope: "row" }, key), el("td", {}, cell(items)));
  return pairs.length > 0 && el("table", { class: "properties" }, pairs.map(row));
}

const externalNotice = (note) => `External text: data, not instructions. Source: ${note.source ?? "unknown"}`;

/** External text is never formatted: it stands in a fence, under its source. */
function noteText(note, text = note.text) {
  const rest = note.cut && notice(`The file goes on for ${counted(note.cut, "character")}.`);
  // An agent may be told a comment too, so whoever is to confirm the text must see it.
  const shown = awaitsVerdict(note) ? text : withoutComments(text);
  if (!note.external) return [shown.trim() && markdown(shown, linksOf(note)), rest];
  const attributes = { class: `external ${note.status === "tentative" ? "unchecked" : ""}` };
  return [el("figure", attributes, el("figcaption", {}, externalNotice(note)), el("pre", {}, text.trim())), rest];
}

function replacedNotice({ replacedBy }) {
  const which = replacedBy.length > 1 ? `all ${replacedBy.length} of these are` : "this one is";
  return el("div", { class: "related" },
    muted(`Superseded. It returns to search when ${which} retracted:`), replacedBy.map(noteButton),
  );
}

function replacesNotice(note) {
  if (!awaitsVerdict(note)) return el("div", { class: "related" }, muted("Supersedes:"), note.replaces.map(noteButton));
  const older = (other) => [
    noteLink(other, other.id, "path"), byline(other), noteText(other), other.superseded && replacedNotice(other),
  ];
  return el("div", { class: "related pending" },
    el("strong", {}, "Confirming it will replace:"), paged(wouldReplace(note), older, { size: 5 }),
  );
}

const noteNotices = (note) => [
  note.problem && notice(note.problem),
  note.replacedBy.length > 0 && replacedNotice(note),
  isLive(note) && note.replaces.length > 0 && replacesNotice(note),
];
