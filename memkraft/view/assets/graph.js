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

function welcome() {
  return emptyState("No notes here yet",
    el("p", {}, "Any markdown file in this folder is a note, and [[wikilinks]] between notes draw the graph."),
    command("Save a memory", commandLine("save", ["Deploys go out on Tuesdays."], { scope: "ops" })),
    command("Add a fact", commandLine("fact add", ["Billing", "db", "Postgres"])),
    command("Look again", commandLine("view")),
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
  listings = new WeakMap();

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
    const path = wanted.path ?? overview.notes[0]?.path;
    const [reading, found, drawing] = await Promise.all([
      path && source.ask("note", { path, limit: MOST_LISTED }),
      wanted.q?.trim() ? source.ask("search", { q: wanted.q }) : this.listing(overview),
      this.drawing({ ...wanted, path }, overview),
    ]);
    // The address may name a note by its id.
    const shown = reading?.note?.path ?? path;
    const settled = { path: shown, focus: drawing.focus, hops: drawing.focus && String(drawing.hops) };
    return { settled, reading, found, drawing };
  }

  listing(overview) {
    const { notes, total } = overview;
    if (!this.listings.has(overview)) this.listings.set(overview, { results: notes.map((note) => ({ note })), total });
    return this.listings.get(overview);
  }

  /** The focus that the address names. It moves to the chosen note if that is out of sight, or the folder too large. */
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
    if (!path || all || (inSight && (focus || overview.total <= MOST_NODES))) return asked;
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

  offered({ reading }) {
    return reading?.note ? [reading.note] : [];
  }

  drawGraph({ answer, notes, focus, hops }) {
    const count = digits(answer.total) + (answer.goesOn ? " or more" : "");
    const isCut = notes.length < answer.total;
    const told = isCut ? `The ${notes.length} ${answer.order ?? "nearest"} of ${count}` : `${count} shown`;
    fill(this.caption, told, focus && [" around ", el("strong", {}, notes[0]?.label ?? focus)]);
    this.reach.value = focus ? hops : "";
    this.more.hidden = !isCut || !focus || notes.length === MOST_NODES;
    this.canvas.show(notes, { isUpdate: !this.isNewFocus(focus, hops, address.show) });
  }

  onKey(key, event) {
    if (key === "a") this.focus(null);
    else if (key === "f") buttonWith(this.reader.node, key)?.click();
    else this.reader.onKey(key, event);
  }
}
