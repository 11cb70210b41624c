// The facts view: one entity's timeline under two controls, "true on" and "as known on".

const VERBS = { end: "ended", retract: "retracted", restore: "restored", replace: "corrected" };

/**
 * A date box and a slider for one point in time. A point is `{rank, text, time}`: its rank among the entity's
 * moments, how `fact_at` would be given it (nothing for the default), and where it lies on the clock.
 */
class TimeControl {
  constructor({ label, hint, reset, onchange }) {
    Object.assign(this, { onchange, reset });
    const typed = () => {
      const day = dayNumber(this.date.valueAsNumber);
      this.set(Number.isNaN(day) ? this.initial : dayPoint(this.entity, day), { typed: true });
    };
    const slid = () => this.set(this.slider.pointAt(this.range.valueAsNumber));
    this.date = el("input", { type: "date", min: "0001-01-01", max: "9999-12-31", oninput: typed });
    this.range = el("input", { type: "range", "aria-label": `Slide: ${hint}`, oninput: slid });
    this.reading = muted();
    this.node = el("div", { class: "card control" },
      spread(el("label", {}, el("strong", {}, label), this.date), button(reset, () => this.set(this.initial))),
      this.range,
      spread(muted(hint), this.reading),
    );
  }

  /** Take on an entity as it is now, and stand at the point that `text` names. */
  adopt({ entity, initial, slider, text }) {
    Object.assign(this, { entity, initial, slider });
    setAttributes(this.range, { min: slider.min, max: slider.max });
    const typed = this.date === document.activeElement && text === this.point?.text;
    const day = /^\d{4}-\d\d-\d\d$/.test(text) ? dayNumber(Date.parse(text)) : NaN;
    const record = slider.stops?.find((stop) => stop.text === text);
    this.show(Number.isNaN(day) ? (record ?? initial) : dayPoint(entity, day), { typed });
  }

  show(point, { typed = false } = {}) {
    this.point = point;
    if (!typed) this.date.value = point.time == null ? "" : isoDay(point.time);
    this.range.value = this.slider.positionOf(point);
    const reading = point.text ?? this.reset.toLowerCase();
    this.range.setAttribute("aria-valuetext", reading);
    fill(this.reading, point.text?.length === 10 ? `end of ${reading}` : reading);
  }

  set(point, options) {
    this.show(point, options);
    this.onchange();
  }
}

const dayPoint = (entity, day) => ({ rank: endOfDay(entity, day), text: isoDay(day * DAY), time: (day + 1) * DAY - 1 });

const daySlider = (entity, axis) => ({
  min: axis.first,
  max: axis.last,
  pointAt: (day) => dayPoint(entity, day),
  positionOf: (point) => dayNumber(point.time),
});

/** Stops at each record, so that even two made within one second can be told apart. */
function recordSlider(entity, records, everything) {
  const dated = groupBy(records.filter((line) => line.recorded), (line) => line.learned);
  const stops = [...dated].reverse().map(([rank, [{ recorded }]]) => {
    const time = entity.moments[rank];
    return recorded.includes("T") ? { rank, text: recorded, time } : dayPoint(entity, dayNumber(time));
  });
  if (stops.length) stops.unshift(dayPoint(entity, dayNumber(stops[0].time) - 1));
  stops.push(everything);
  return {
    stops,
    min: 0,
    max: stops.length - 1,
    pointAt: (at) => stops[at],
    positionOf(point) {
      const passed = firstWhere(stops, ({ rank }) => rank > point.rank);
      return stops.includes(point) ? stops.indexOf(point) : Math.max(passed - 1, 0);
    },
  };
}

class Timeline {
  head = el("div", { class: "about" });
  chart = el("div", { class: "card chart" });
  ask = el("div", { class: "ask" });
  log = el("section");

  constructor() {
    const onchange = () => {
      this.draw();
      remember({ on: this.trueOn.point.text, known: this.knownOn.point.text });
    };
    this.trueOn = new TimeControl({ label: "True on", hint: "When it held in the world", reset: "Now", onchange });
    this.knownOn = new TimeControl({
      label: "As known on", hint: "What had been recorded by then", reset: "Everything", onchange,
    });
    const controls = el("div", { class: "controls" }, this.trueOn.node, this.knownOn.node);
    this.node = [this.head, controls, this.chart, this.ask, this.log];
  }

  show(entity, { on, known }) {
    if (entity === this.entity && on === this.trueOn.point.text && known === this.knownOn.point.text) return;
    this.entity = entity;
    this.axis = axisOf(entity);
    this.records = entity.keys.flatMap(([key, lines]) => lines.map((line) => ({ key, ...line })));
    this.isMixed = this.records.some((line) => line.scope !== entity.file.scope);
    this.records.sort((a, b) => byRecord(b, a));
    const now = { rank: entity.now, time: entity.moments[entity.now] };
    const all = { rank: futureOf(entity) };
    this.trueOn.adopt({ entity, text: on, initial: now, slider: daySlider(entity, this.axis) });
    this.knownOn.adopt({ entity, text: known, initial: all, slider: recordSlider(entity, this.records, all) });
    patch(this.head,
      spread(
        el("div", {}, el("h2", {}, entity.name), el("p", { class: "muted path" }, entity.file.path)),
        button("Show in the graph", () => openNote(entity.about)),
      ),
      el("div", { class: "badges" }, scopeBadge(entity.file.scope), membersLine(entity.file.scope)),
      noteNotices(entity.file),
      entity.file.external && notice(externalNotice(entity.file)),
    );
    this.draw();
  }

  draw() {
    const { entity, axis } = this;
    const [asOf, known] = [this.trueOn.point, this.knownOn.point];
    const ticks = ticksOf(axis).map(([time, label]) => placed(el("span", {}, label), axis.percent(time)));
    patch(this.chart,
      el("div", { class: "row muted" }, muted("Key"), muted("Value"), el("div", { class: "axis" }, ticks)),
      paged(entity.keys, ([key, lines]) => this.row(key, lines)),
    );
    const question = [entity.name, entity.keys[0][0]];
    const options = { scope: entity.file.scope, "as-of": asOf.text, "known-at": known.text };
    patch(this.ask, command("Ask", commandLine("fact at", question, options)));
    patch(this.log,
      heading("Records, newest first", this.records.length),
      paged(this.records, (line) => this.record(line), { size: 30, className: "card records" }),
    );
  }

  row(key, lines) {
    const { entity, axis } = this;
    const asOf = this.trueOn.point;
    const lanes = replay(lines, entity, this.knownOn.point.rank);
    const value = (line) => [el("strong", { class: "value" }, line.value), this.isMixed && scopeBadge(line.scope)];
    const values = holdingAt(lanes, asOf.rank).map(value);
    const onclick = ({ currentTarget, clientX }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      const days = Math.floor(((clientX - left) / width) * (axis.last + 1 - axis.first));
      this.trueOn.set(dayPoint(entity, axis.first + days));
    };
    return el("div", { class: "row fact", "data-key": key },
      el("span", { class: "key" }, key),
      el("div", { class: "answer" }, values.length ? values.reverse() : muted("nothing")),
      el("div", { class: "track", onclick, "aria-hidden": true },
        track(entity, axis, lines, lanes, asOf.rank), placed(el("div", { class: "cursor" }), axis.percent(asOf.time)),
      ),
    );
  }

  record(line) {
    const unknown = line.learned > this.knownOn.point.rank;
    const time = this.entity.moments[line.learned];
    const when = line.recorded?.includes("T") ? isoMinute(time) : line.recorded;
    return el("div", { class: `record ${unknown ? "unknown" : ""}` },
      muted(when ?? "undated"),
      el("span", {},
        muted(`${line.key}: `), shorten(line.value, 300), " ",
        this.isMixed && scopeBadge(line.scope), line.op && badge(VERBS[line.op], "warn"), unknown && badge("not yet known"),
      ),
      muted((line.since || line.until) && `${line.since ?? "…"} → ${line.until ?? "…"}`.replace(/\.\d{6}/g, "")),
      muted([line.by, line.source].filter(Boolean).join(" · ")),
    );
  }
}

class FactsView {
  constructor() {
    this.finder = new Finder({
      label: "Search entities",
      draw: ({ note }) => noteName({ ...note, label: note.label.replace(/ · facts$/, "") }),
      choose: (note) => go({ view: "facts", path: note.path, q: address.q }),
    });
    this.sheet = el("div", { class: "sheet" });
    this.node = el("div", { class: "split" }, this.finder.node, this.sheet);
  }

  async load(wanted) {
    const list = await source.ask("entities", { q: wanted.q, limit: MOST_LISTED });
    const path = wanted.path ?? list.results[0]?.note.path;
    const entity = path && (await source.ask("note", { path })).note?.entity;
    return { settled: { path }, list, entity, isGone: path && !entity };
  }

  draw({ list, entity }) {
    this.finder.show(list, address);
    if (!entity?.keys.length) {
      if (this.timeline) fill(this.sheet);
      this.timeline = null;
      return patch(this.sheet, noFacts(address.path));
    }
    if (entity.file.path !== this.timeline?.entity.file.path) {
      this.timeline = new Timeline();
      fill(this.sheet, this.timeline.node);
    }
    holdStill(this.sheet, () => this.timeline.show(entity, address));
  }
}

function noFacts(path) {
  if (path) return emptyState("No facts at this address", paragraph(`${path} holds none, or has been removed.`));
  const example = commandLine("fact add", ["Billing", "db", "Postgres"], { "valid-from": "2026-03-01" });
  const about = paragraph("A fact keeps two times: when it was true, and when it was recorded.");
  return emptyState(address.q ? "No entity has that name" : "No facts yet", about, command("Add one", example));
}
