// The pane in which a note is read, and the grip that makes it wider or narrower.

const PANE_SHARES = [0.2, 0.75];
const PANE_SETTING = "memkraft-pane";
const NARROW_SCREEN = matchMedia("(max-width: 900px)");

/** The facts of one scope that hold there now. */
function noteFacts(entity) {
  const { scope, path } = entity.file;
  const holding = entity.keys.flatMap(([key, lines]) =>
    holdingAt(replay(lines, entity), entity.now).flatMap((line) => (line.scope === scope ? [[key, line.value]] : [])),
  );
  return el("section", { "data-key": path },
    spread(heading("Facts that hold now", holding.length), scopeBadge(scope)),
    paged(holding, ([key, value]) => [muted(key), el("span", {}, shorten(value, 300))], { className: "pairs" }),
    button("Open the timeline", () => go({ view: "facts", path })),
  );
}

const byScope = (a, b) => (a.file.scope ?? "").localeCompare(b.file.scope ?? "");

function noteGroup(title, notes, total = notes.length) {
  const rest = total > notes.length && muted(`The first ${digits(notes.length)} are listed.`);
  return region(title, heading(title, total), paged(notes, noteButton), rest);
}

/** Properties are open when a note has nothing else to read; an embed or a heading alone is nothing. */
function noteProperties(note, text) {
  const isAll = !text.replace(/^#.*|!\[\[.*\]\]/gm, "").trim() && isProse(note);
  const summary = el("summary", {}, "Properties");
  return note.properties.length > 0 && el("details", { open: isAll && "" }, summary, pairsTable(note.properties, note));
}

function whereItIs(note) {
  if (!exists(note)) return "Links name it, but no note has this name.";
  return note.files ? `Conversation ${note.conversation}` : note.path;
}

function notePane({ note, backlinks, total }, terms, focus) {
  const outgoing = [...new Set(note.links.map((link) => link.target))];
  const [firstLine] = note.text.trimStart().split("\n", 1);
  const text = firstLine.trim() === `# ${note.label}` ? note.text.trimStart().slice(firstLine.length) : note.text;
  const body = el("div", { class: "body" },
    noteProperties(note, text),
    note.files && turnsIn(note).length ? conversation(note) : noteText(note, text),
    note.task && taskCard(note.task),
    note.memory && workingMemory(note.memory, note),
  );
  highlight(body, terms);
  return [
    el("h2", {}, note.kind === "memory" ? `Memory ${note.id}` : note.label),
    el("p", { class: "muted path" }, whereItIs(note)),
    spread(noteBadges(note), isLive(note) && keyButton("Focus here", "f", focus)),
    membersLine(note.scope),
    note.kind === "memory" && byline(note),
    actionsFor(note),
    body,
    noteNotices(note),
    [...note.factsByScope.values()].sort(byScope).map(noteFacts),
    noteGroup("Backlinks", backlinks, total),
    outgoing.length > 0 && noteGroup("Links to", outgoing),
  ];
}

const noSuchNote = (path) => [
  el("h2", {}, "No note at this address"),
  notice(`${path} has been removed or renamed.`),
];

class Reader {
  isNewText = watcher();
  isNewNote = watcher();
  isNewPart = watcher();

  constructor(focus) {
    this.focus = focus;
    this.node = el("aside", { class: "panel", "aria-label": "Note", tabindex: 0 });
    const resizeBy = (step) => this.resize(this.node.offsetWidth / innerWidth + step);
    this.grip = el("div", {
      class: "grip",
      role: "separator",
      tabindex: 0,
      "aria-label": "Width of the note",
      "aria-orientation": "vertical",
      onpointerdown: ({ pointerId }) => this.grip.setPointerCapture(pointerId),
      onpointermove: ({ pointerId, clientX }) => {
        if (this.grip.hasPointerCapture(pointerId)) this.resize(1 - clientX / innerWidth);
      },
      onkeydown: ({ key }) => key.startsWith("Arrow") && resizeBy(key === "ArrowLeft" ? 0.04 : -0.04),
    });
    this.resize(Number(stored("localStorage", PANE_SETTING)) || 0.44);
  }

  resize(wanted) {
    const share = clamp(wanted, ...PANE_SHARES);
    document.documentElement.style.setProperty("--pane", `${share * 100}vw`);
    this.grip.setAttribute("aria-valuenow", Math.round(share * 100));
    stored("localStorage", PANE_SETTING, share);
  }

  /** Only another note, or another part of it, moves the pane. A change on disk or in the search box does not. */
  show(reading, { path, q, at }) {
    const isOther = this.isNewNote(firstPath(path));
    const moves = this.isNewPart(firstPath(path), at);
    if (!this.isNewText(reading, q) && !moves) return;
    const terms = termsOf(q);
    const hadFocus = this.node.contains(document.activeElement);
    if (isOther) fill(this.node);
    redraw(this.node, reading.note ? notePane(reading, terms, this.focus) : noSuchNote(path));
    // A conversation opens at the file that was asked for, and at the searched words within an exchange.
    const named = at && this.part(at);
    const marked = bestMark(named?.closest(".exchange") ?? this.node, terms);
    this.target = reading.note?.files ? marked || named || this.startOf(reading.note) : named || marked;
    if (moves) this.scrollToTarget();
    if (hadFocus && !this.node.contains(document.activeElement)) this.node.focus({ preventScroll: true });
  }

  /** The heading, or the block with an id such as `^intro`, that a link names. */
  part(name) {
    const blocks = [...this.node.querySelectorAll(".heading, [data-block]")];
    const found = blocks.find((block) => anchorOf(block.dataset.block ?? block.textContent) === anchorOf(name));
    found?.classList.add("named");
    return found;
  }

  startOf(file) {
    return file === file.files[0] ? null : this.node.querySelector(`[data-block="${turnsIn(file)[0]?.id}"]`);
  }

  scrollToTarget() {
    this.node.scrollTop = 0;
    for (const details of this.node.querySelectorAll("details")) details.open ||= details.contains(this.target ?? null);
    // On a narrow screen the whole page would scroll, away from the search box in which someone is typing.
    if (NARROW_SCREEN.matches) return;
    this.target?.scrollIntoView({ block: this.target.matches("mark") ? "center" : "start" });
  }

  /** Give the note the keyboard, and show what was asked for. Where it stands below the list, bring it into view. */
  enter() {
    this.node.focus({ preventScroll: true });
    this.scrollToTarget();
    if (NARROW_SCREEN.matches) (this.target ?? this.node).scrollIntoView({ block: this.target ? "center" : "start" });
  }

  onKey(key, event) {
    const pages = { PageDown: 1, PageUp: -1 }[key];
    const pressed = buttonWith(this.node, key);
    if (!pages) return unlessTyping(() => pressed?.isConnected && pressed.click());
    event.preventDefault();
    this.node.scrollBy(0, pages * 0.9 * this.node.clientHeight);
  }
}
