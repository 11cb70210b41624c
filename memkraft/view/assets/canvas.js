// Drawing a laid-out graph, with pan and zoom. Marks and labels keep their size; only distances scale.

const LABEL_CHARS = 28;
const MOST_LABELS = 120;
const EDGE_ROOM = 20;
const MOST_LIT_EDGES = 40; // more would merge into one patch of colour
// Of how much interest a note is. During a search, nothing below a match is labelled.
const [OTHER, NEAR, MATCH, LIT] = [0, 1, 2, 3];

/** Enough to keep labels apart without measuring them: a CJK character is about twice as wide as a letter. */
const labelWidth = (text) => [...text].reduce((width, letter) => width + (letter > "\u10ff" ? 12 : 6.4), 6);
const boxAround = (x, y, across, down) => ({ left: x - across, right: x + across, top: y - down, bottom: y + down });
const isClear = (a, boxes) =>
  !boxes.some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);

class Canvas {
  points = [];
  known = new Map(); // the points of this layout by first path, those too whose notes have gone and may return
  edges = [];
  camera = { x: 0, y: 0, scale: 1 };
  stretch = 1; // beside a wide note, the graph is drawn taller to fill its room
  moved = false; // until the person moves the camera, it follows the size of the window
  selected = null;
  hovered = null;
  matches = null; // the paths that a search has found

  constructor({ select, focus }) {
    this.actions = { select, focus };
    this.lines = svg("path", { class: "edges" });
    this.litLines = svg("path", { class: "edges lit" });
    this.marks = svg("g");
    const label = "Link graph. Arrow keys pan, plus and minus zoom, 0 fits, n and p step through the notes.";
    this.node = svg("svg", { class: "canvas", tabindex: 0, role: "application", "aria-label": label },
      this.lines, this.litLines, this.marks,
    );
    this.node.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.node.addEventListener("pointerdown", (event) => this.onPress(event));
    this.node.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => (this.moved ? this.draw() : this.fit())).observe(this.node);
  }

  /** An update of what is on screen moves neither the camera nor any note, unless most of the notes are new. */
  show(notes, { isUpdate }) {
    const isKnown = (note) => this.known.has(firstPath(note.path));
    const holds = isUpdate && 2 * notes.filter(isKnown).length >= notes.length;
    if (!holds) this.known.clear();
    const hovered = holds ? notes.find((note) => note.path === this.hovered?.path) : null;
    Object.assign(this, layOut(notes, (note) => this.known.get(firstPath(note.path))), { hovered });
    const added = this.points.filter((point) => !isKnown(point.note));
    for (const point of this.points) this.known.set(firstPath(point.note.path), point);
    const busiest = Math.max(...this.points.map((point) => point.degree), 1);
    this.lines.style.opacity = clamp(MOST_LIT_EDGES / busiest, 0.15, 1);
    const stacked = this.points.toReversed(); // the prominent ones on top
    patch(this.marks, stacked.map((point) => this.mark(point)));
    [...this.marks.children].forEach((node, at) => Object.assign(stacked[at], { node, label: node.lastChild }));
    if (!holds) return this.fit();
    if (!this.moved) this.pullIntoSight(added);
    this.draw();
  }

  pullIntoSight(points) {
    const { width, height } = this.node.getBoundingClientRect();
    const { x, y, scale } = this.camera;
    const within = (place, room, shift, zoom) => clamp(place, (-room - shift) / zoom, (room - shift) / zoom);
    for (const point of points) {
      point.x = within(point.x, width / 2 - EDGE_ROOM, x, scale);
      point.y = within(point.y, height / 2 - EDGE_ROOM, y, scale * this.stretch);
    }
  }

  mark(point) {
    const { note } = point;
    const place = note.kind === "facts" ? note.scope : note.folder?.replace(/^.+\//, "");
    const text = shorten(note.label, LABEL_CHARS) + (place ? ` (${shorten(place, LABEL_CHARS / 2)})` : "");
    const radius = Math.min(4 + 1.5 * Math.sqrt(note.near.size), 13) * clamp(1.4 - this.points.length / 220, 0.65, 1.3);
    const hover = (hovered) => () => this.update({ hovered });
    const label = svg("text", { class: note.weight < 1 && "faded" }, text);
    const events = {
      onclick: () => this.dragged || this.actions.select(note),
      ondblclick: () => this.actions.focus(note),
      onpointerenter: hover(note),
      onpointerleave: hover(null),
    };
    const node = svg("g", { class: "node", "data-key": note.path, ...events },
      svg("title", {}, note.path), svg("circle", { class: "ring", r: radius + 5 }), noteShape(note, radius), label,
    );
    Object.assign(point, { radius, width: labelWidth(text) });
    return node;
  }

  update(changes) {
    Object.assign(this, changes);
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  fit() {
    const { width, height } = this.node.getBoundingClientRect();
    if (!width || !this.points.length) return;
    const extent = (axis) => [Math.min, Math.max].map((pick) => pick(...this.points.map((point) => point[axis])));
    const [[left, right], [top, bottom]] = [extent("x"), extent("y")];
    const [across, down] = [(width - 100) / (right - left + 1), (height - 80) / (bottom - top + 1)];
    const scale = clamp(Math.min(across, down), 0.05, 2.4);
    this.stretch = clamp(Math.min(down, 2.4) / scale, 1, 1.7);
    this.camera = { x: (-scale * (left + right)) / 2, y: (-scale * this.stretch * (top + bottom)) / 2 - 5, scale };
    this.moved = false;
    this.draw();
  }

  pan(dx, dy) {
    this.update({ moved: true, camera: { ...this.camera, x: this.camera.x + dx, y: this.camera.y + dy } });
  }

  /** The place at `x`, `y` from the middle of the view stays where it is. */
  zoom(factor, x = 0, y = 0) {
    const old = this.camera;
    const scale = clamp(old.scale * factor, 0.05, 12);
    const ratio = scale / old.scale;
    this.update({ moved: true, camera: { x: x + (old.x - x) * ratio, y: y + (old.y - y) * ratio, scale } });
  }

  /** Select the note at `path`, and pan to it if it is out of sight. */
  reveal(path) {
    const point = this.points.find((other) => other.note.path === path);
    if (point && this.moved && !point.inSight) {
      const { x, y, scale } = this.camera;
      this.pan(-point.x * scale - x, -point.y * scale * this.stretch - y);
    }
    this.update({ selected: point?.note });
  }

  draw() {
    this.frame = null;
    const { width, height } = this.node.getBoundingClientRect();
    const { x, y, scale } = this.camera;
    const lit = this.hovered ?? this.selected;
    for (const point of this.points) {
      const { note, node } = point;
      point.left = Math.round(width / 2 + x + point.x * scale);
      point.top = Math.round(height / 2 + y + point.y * scale * this.stretch);
      point.inSight = point.left > 0 && point.left < width && point.top > 0 && point.top < height;
      const isMatch = Boolean(this.matches?.has(note.path));
      point.interest = note === lit ? LIT : isMatch ? MATCH : lit?.near.has(note) ? NEAR : OTHER;
      node.setAttribute("transform", `translate(${point.left} ${point.top})`);
      node.classList.toggle("selected", note === this.selected);
      node.classList.toggle("match", isMatch);
    }
    const path = (edges) => edges.map(([a, b]) => `M${a.left} ${a.top}L${b.left} ${b.top}`).join("");
    this.lines.setAttribute("d", path(this.edges));
    const litEdges = this.edges.filter(([a, b]) => a.note === lit || b.note === lit);
    this.litLines.setAttribute("d", path(litEdges.length > MOST_LIT_EDGES ? [] : litEdges));
    this.placeLabels(width);
  }

  /** Label the notes of most interest first, each on a side where it covers no label and no mark. */
  placeLabels(width) {
    const inSight = this.points.filter((point) => point.inSight).sort((a, b) => b.interest - a.interest);
    const marks = inSight.map(({ left, top, radius }) => boxAround(left, top, radius, radius));
    const labels = [];
    for (const point of this.points) point.side = null;
    for (const point of inSight) {
      if (labels.length === MOST_LABELS || (this.matches && point.interest < MATCH)) break;
      const [across, down] = [point.radius + point.width / 2 + 3, point.radius + 12];
      const sides = [[0, down], [0, -down], [across, 0], [-across, 0]]
        .map(([x, y]) => ({ x, y, ...boxAround(point.left + x, point.top + y, point.width / 2, 7) }))
        .filter((side) => side.left > 0 && side.right < width && isClear(side, labels));
      point.side = sides.find((side) => isClear(side, marks)) ?? (point.interest >= MATCH && sides[0]);
      if (point.side) labels.push(point.side);
    }
    for (const { label, side } of this.points) {
      setAttributes(label, { x: side?.x, y: side?.y, display: !side && "none" });
    }
  }

  onWheel(event) {
    event.preventDefault();
    const { left, top, width, height } = this.node.getBoundingClientRect();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1); // a pinch sets ctrlKey
    this.zoom(Math.exp(-pixels / 400), event.clientX - left - width / 2, event.clientY - top - height / 2);
  }

  onPress(press) {
    if (press.button || !press.isPrimary) return;
    const release = new AbortController();
    let last = press;
    this.dragged = false;
    const onMove = (move) => {
      this.dragged ||= Math.hypot(move.clientX - press.clientX, move.clientY - press.clientY) > 4;
      if (!this.dragged || !move.isPrimary) return;
      this.pan(move.clientX - last.clientX, move.clientY - last.clientY);
      last = move;
    };
    addEventListener("pointermove", onMove, { signal: release.signal });
    addEventListener("pointerup", () => release.abort(), { signal: release.signal });
    addEventListener("pointercancel", () => release.abort(), { signal: release.signal });
  }

  step(by) {
    const at = this.points.findIndex((point) => point.note === this.selected);
    this.actions.select(this.points.at((at + by) % this.points.length).note);
  }

  onKey(event) {
    const action = {
      ArrowLeft: () => this.pan(60, 0),
      ArrowRight: () => this.pan(-60, 0),
      ArrowUp: () => this.pan(0, 60),
      ArrowDown: () => this.pan(0, -60),
      "+": () => this.zoom(1.3),
      "=": () => this.zoom(1.3),
      "-": () => this.zoom(1 / 1.3),
      0: () => this.fit(),
      n: () => this.step(1),
      p: () => this.step(-1),
    }[shortcut(event)];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
