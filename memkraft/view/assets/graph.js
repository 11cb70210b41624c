// The graph view: search on the left, the graph in the middle, the chosen note on the right.

const READABLE_NODES = 80;
const MOST_RINGED = 10; // of a search's results
const MOST_HOPS = 5;
const KEYS = [["/", "search"], ["f", "focus"], ["a", "all"]];

/** Open a note from anywhere, keeping the graph's focus. `at` is a heading in it; `q` the search that found it. */
async function openNote({ path }, { at, q } = {}) {
  const { focus, hops, show, all } = address.view === "graph" ? address : {};
  await go({ view: "graph", path, focus, hops, show, all, q, at });
  VIEWS.get("graph").built.reader.enter();
}

const noteLink = (note, label, kind = "") => button(label, () => openNote(note), { class: `link ${kind}` });

function welcome() {
  return emptyState("No notes here yet",
    paragraph("Any markdown file in this folder is a note, and [[wikilinks]] between notes draw the graph."),
    command("Save a memory", commandLine("save", ["Deploys go out on Tuesdays."], { scope: "ops" })),
    command("Add a fact", commandLine("fact add", ["Billing", "db", "Postgres"])),
    command("Or take the tour", "memkraft demo"),
  );
}

function legend() {
  const entry = (name, note) => el("span", {}, noteMark({ kind: "note", tier: "plain", ...note }), name);
  return el("div", { class: "legend" },
    TIERS.map((tier) => entry(tier, { tier })),
    entry("decayed", { tier: "recall", weight: 0.2 }),
    entry("unwritten", { tier: null }),
    entry("memory", { kind: "memory" }),
    entry("facts", { kind: "facts" }),
    entry("task, agent", { kind: "task" }),
  );
}

class GraphView {
  isNewDrawing = watcher();
  isNewFocus = watcher();
  lastRead = new Map(); // by path: a note's trace, and the notes that stood beside it

  constructor() {
    const select = ({ path }) => go({ ...address, path, at: null });
    const choose = (note, at) => openNote(note, { q: address.q, at });
    this.canvas = new Canvas({ select, focus: (note) => this.focus(note.path) });
    this.finder = new Finder({ label: "Search notes", draw: searchResult, choose });
    this.finder.node.append(keyHints(KEYS));
    this.reader = new Reader(() => this.focus(address.path));
    this.caption = el("span", { class: "caption", role: "status" });
    const stage = el("div", { class: "stage" }, this.toolbar(), this.canvas.node, legend());
    this.columns = el("div", { class: "graph" }, this.finder.node, stage, this.reader.grip, this.reader.node);
    this.welcome = welcome();
    this.node = [this.columns, this.welcome];
  }

  toolbar() {
    const onchange = () => this.focus(this.reach.value && (address.focus ?? address.path), this.reach.value);
    const hops = Array.from({ length: MOST_HOPS }, (_, at) => el("option", { value: at + 1 }, counted(at + 1, "hop")));
    this.reach = el("select", { "aria-label": "Focus", onchange }, el("option", { value: "" }, "All notes"), hops);
    this.more = button("More", () => showTwice(this.canvas.points.length));
    return el("div", { class: "toolbar" },
      this.reach,
      this.caption,
      this.more,
      button("−", () => this.canvas.zoom(1 / 1.4), { "aria-label": "Zoom out" }),
      button("+", () => this.canvas.zoom(1.4), { "aria-label": "Zoom in" }),
      button("Fit", () => this.canvas.fit()),
    );
  }

  /** Draw what lies around the note at `path`, or with none the whole folder. */
  focus(path, hops = address.hops ?? "1") {
    go({ ...address, focus: path, hops: path && hops, all: !path && "1", show: null });
  }

  async load(wanted) {
    const overview = await source.ask("overview");
    const asked = [wanted.path ?? overview.notes[0]?.path, wanted.focus];
    const [reading, centre] = await Promise.all(asked.map((path) => path && this.read(path, overview)));
    // The address may name a note by its id, or by a name that it no longer has.
    const [path, focus] = [reading?.note?.path ?? asked[0], centre?.note?.path ?? asked[1]];
    const [found, drawing] = await Promise.all([
      wanted.q?.trim() ? source.ask("search", { q: wanted.q }) : overview,
      this.drawing({ ...wanted, path, focus }, overview),
    ]);
    const settled = { path, focus: drawing.focus, hops: drawing.focus && String(drawing.hops) };
    return { settled, reading, found, drawing, offered: reading?.notes, isGone: reading && !exists(reading.note) };
  }

  /** Ask for a note, and follow it if it was renamed. A twin that stood beside it earlier is another note. */
  async read(path, overview) {
    const reading = await source.ask("note", { path, limit: MOST_LISTED });
    if (reading.trace) this.lastRead.set(path, { trace: reading.trace, beside: overview.notes });
    if (exists(reading.note) || !this.lastRead.has(path)) return reading;
    const { trace, beside } = this.lastRead.get(path);
    const { paths } = await source.ask("renamed", { trace });
    const [renamed, another] = paths.filter((other) => !beside.some((note) => note.path === other));
    if (!renamed || another) return reading;
    firstPaths.set(renamed, firstPath(path));
    return source.ask("note", { path: renamed, limit: MOST_LISTED });
  }

  /** The focus that the address names. It moves to a newly chosen note if that is out of sight, or one of too many. */
  async drawing({ path, focus, hops, show, all }, overview) {
    const around = async (centre, reach) => {
      const answer = await source.ask("around", { path: centre, hops: reach });
      const notes = answer.notes.slice(0, numberIn(show, READABLE_NODES, MOST_NODES));
      return { answer, notes, focus: notes[0]?.path ?? centre, hops: reach };
    };
    const whole = { answer: overview, notes: overview.notes.slice(0, MOST_NODES) };
    const reach = numberIn(hops, focus ? 1 : 2, MOST_HOPS);
    const asked = focus ? await around(focus, reach) : whole;
    const inSight = asked.notes.some((note) => note.path === path);
    const staysPut = this.canvas.known.size > 0 && !isArriving() && !isActing;
    if (staysPut || !path || all || (inSight && (focus || overview.total <= MOST_NODES))) return asked;
    const moved = await around(path, reach);
    if (moved.notes.length > (inSight ? 2 : 0)) return moved;
    return asked.notes.length ? asked : whole;
  }

  draw({ reading, found, drawing }) {
    this.columns.hidden = !reading;
    this.welcome.hidden = Boolean(reading);
    if (!reading) return;
    if (this.isNewDrawing(drawing.answer, drawing.notes.length)) this.drawGraph(drawing);
    this.canvas.reveal(address.path);
    const best = found.results.slice(0, MOST_RINGED).map(({ note }) => note.path);
    this.canvas.update({ matches: address.q?.trim() ? new Set(best) : null });
    this.finder.show(found, address);
    this.reader.show(reading, address);
  }

  drawGraph({ answer, notes, focus, hops }) {
    const count = digits(answer.total) + (answer.goesOn ? " or more" : "");
    const isCut = notes.length < answer.total;
    const told = isCut ? `The ${notes.length} ${answer.order ?? "nearest"} of ${count}` : `${count} shown`;
    fill(this.caption, told, focus && [" around ", el("strong", {}, notes[0]?.label ?? focus)]);
    this.reach.value = focus ? hops : "";
    this.more.hidden = !isCut || !focus || notes.length === MOST_NODES;
    this.canvas.show(notes, { isUpdate: !this.isNewFocus(firstPath(focus), hops, address.show) });
  }

  onKey(key, event) {
    if (key === "a") this.focus(null);
    else if (key === "f") buttonWith(this.reader.node, key)?.click();
    else this.reader.onKey(key, event);
  }
}
