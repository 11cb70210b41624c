// The time axis and the bars of the timeline. Times here are milliseconds on the clock of the folder's zone.

const DAY = 86_400_000;
const MOST_LANES = 12;
const HUES = 6;
const FAR_DAYS = 20 * 365;
const NEAR_DAYS = 90;

const isoTime = (time) => new Date(time).toISOString();
const isoDay = (time) => isoTime(time).slice(0, 10);
const isoMinute = (time) => isoTime(time).slice(0, 16).replace("T", " ");
const dayNumber = (time) => Math.floor(time / DAY);

/** The rank that stands for a bare date: the end of that day. */
const endOfDay = (entity, day) => firstWhere(entity.moments, (time) => time >= (day + 1) * DAY) - 1;

const median = (sorted, otherwise) => sorted[sorted.length >> 1] ?? otherwise;

/** The days that the chart spans: today and every start and end, but for far-off ones, whose bars run off its edge. */
function axisOf(entity) {
  const dayOf = (rank) => dayNumber(entity.moments[rank]);
  const edges = (name) => entity.keys.flatMap(([, lines]) => lines.map((line) => line[name]));
  const dated = (ranks) => ranks.filter((rank) => rank > PAST && rank < futureOf(entity)).sort((a, b) => a - b);
  const days = dated([...edges("start"), ...edges("end"), entity.now]).map(dayOf);
  const today = dayOf(entity.now);
  const usualStart = median(dated(edges("start")).map(dayOf), today);
  // A date that is very long ago stands for "always", unless the history is that long anyway.
  const earliest = days.find((day) => today - day <= Math.max(FAR_DAYS, 4 * Math.abs(today - usualStart)));
  // What is yet to come may not squeeze what has happened into a corner.
  const ahead = Math.max(NEAR_DAYS, 2 * (today - earliest), 4 * (usualStart - today));
  const near = days.filter((day) => day >= earliest && day <= today + ahead);
  const [from, to] = [near[0], near.at(-1)];
  const margin = Math.max(Math.ceil((to - from) * 0.08), 3);
  const first = Math.max(from - margin, dayNumber(Date.parse("0001-01-01")));
  const last = Math.min(to + margin, dayNumber(Date.parse("9999-12-31")));
  return { first, last, percent: (time) => clamp(((time / DAY - first) / (last + 1 - first)) * 100, 0, 100) };
}

/** Up to eight round dates, as [time, label]. */
function ticksOf({ first, last }) {
  const days = last - first;
  if (days < 100) {
    const step = Math.ceil(days / 6);
    const times = Array.from({ length: Math.floor((days - 1) / step) + 1 }, (_, at) => (first + 1 + at * step) * DAY);
    return times.map((time) => [time, isoDay(time)]);
  }
  const months = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24000].find((step) => days / 30 / step <= 8);
  const start = new Date(first * DAY);
  const ticks = [];
  const following = start.getUTCFullYear() * 12 + start.getUTCMonth() + 1;
  for (let month = Math.ceil(following / months) * months; ; month += months) {
    const time = new Date(0).setUTCFullYear(0, month, 1);
    if (time > last * DAY) return ticks;
    ticks.push([time, isoDay(time).slice(0, months < 12 ? 7 : 4)]);
  }
}

function placed(node, left, right) {
  node.style.left = `${left}%`;
  if (right != null) node.style.width = `${right - left}%`;
  return node;
}

function spanPeriod(entity, { start, end }) {
  const spell = (rank, back) => {
    const time = entity.moments[rank];
    return time % DAY ? isoMinute(time) : isoDay(time - back);
  };
  return `${start === PAST ? "…" : spell(start, 0)} → ${end === futureOf(entity) ? "…" : spell(end, DAY)}`;
}

/** One lane's bars. Of those too thin to tell apart only the first is drawn, unless it is one that holds. */
function laneBars(entity, axis, lane, holding, hueOf) {
  const bars = [];
  let drawnTo = -1;
  for (const span of lane) {
    const [left, right] = [span.start, span.end].map((rank) => axis.percent(entity.moments[rank]));
    const holds = span === holding;
    if ((right < drawnTo + 0.4 || right === 0) && !holds) continue;
    drawnTo = right;
    const value = shorten(span.line.value, 200);
    const ends = `${left === 0 ? "open-start" : ""} ${right === 100 ? "open-end" : ""}`;
    const attributes = { class: `bar hue-${hueOf(span.line.value)} ${ends} ${holds ? "holds" : ""}` };
    const title = `${value}\n${spanPeriod(entity, span)}`;
    bars.push(placed(el("div", { ...attributes, title }, right - left > 2 && el("span", {}, value)), left, right));
  }
  return el("div", { class: "lane" }, bars);
}

/** A key's lanes, with what holds at `asOf` picked out. A value keeps its colour whatever the controls say. */
function track(entity, axis, lines, lanes, asOf) {
  const hues = new Map([...new Set(lines.map((line) => line.value))].map((value, at) => [value, at % HUES]));
  const shown = lanes.length > MOST_LANES ? lanes.filter((lane) => spanAt(lane, asOf)).slice(-MOST_LANES) : lanes;
  return [
    shown.toReversed().map((lane) => laneBars(entity, axis, lane, spanAt(lane, asOf), (value) => hues.get(value))),
    shown.length < lanes.length && muted(`and ${counted(lanes.length - shown.length, "more value")}`),
  ];
}
