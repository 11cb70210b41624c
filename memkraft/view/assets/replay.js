// What held when: the rules of facts/timeline.py, which a browser test holds this file to.
// Instants are ranks in `entity.moments` (see browse/part.py), and periods exclude their end.

const PAST = 0;
const futureOf = (entity) => entity.moments.length - 1;
const byRecord = (a, b) => a.learned - b.learned || a.line - b.line;

/** The place of the first item that passes `test`, in a list where all that fail come first. */
function firstWhere(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const firstEndingAfter = (lane, instant) => firstWhere(lane, (span) => span.end > instant);

function spanAt(lane, instant) {
  const span = lane[firstEndingAfter(lane, instant)];
  return span?.start <= instant ? span : null;
}

function withoutRetracted(lines) {
  const kept = [];
  for (const ofValue of groupBy(lines, (line) => line.value).values()) {
    const retracted = [];
    let live = [];
    for (const line of ofValue) {
      if (line.op === "restore") live = live.concat(retracted.pop() ?? []);
      else if (line.op !== "retract") live.push(line);
      else if (live.length) retracted.push(live.splice(0));
    }
    kept.push(live);
  }
  return kept.flat().sort(byRecord);
}

function paint(lane, span) {
  const first = firstEndingAfter(lane, span.start);
  let last = first;
  while (last < lane.length && lane[last].start < span.end) last++;
  const kept = [span];
  if (first < last && lane[first].start < span.start) kept.unshift({ ...lane[first], end: span.start });
  if (first < last && lane[last - 1].end > span.end) kept.push({ ...lane[last - 1], start: span.end });
  lane.splice(first, last - first, ...kept);
}

function assertValue(lane, line, future) {
  let { start, end } = line;
  if (end === future && line.op !== "replace") {
    const held = !line.since && spanAt(lane, line.learned)?.line;
    if (held && held.start !== PAST && (held.start === held.learned || !line.recorded)) start = line.learned;
    const laterThan = line.dayEnd ?? start + 1;
    let at = firstEndingAfter(lane, start);
    while (at < lane.length && lane[at].line.start < laterThan) at++;
    end = lane[at]?.start ?? end;
  }
  if (start < end) paint(lane, { start, end, line });
}

function endValue(lane, ending) {
  for (const span of lane.splice(firstEndingAfter(lane, ending.end))) {
    const { value, start } = span.line;
    if (value !== ending.value || (start >= ending.end && start !== ending.start)) lane.push(span);
    else if (span.start < ending.end) lane.push({ ...span, end: ending.end });
  }
}

/** One key's lanes of sorted, disjoint spans: one lane, or one for each value once the key is `multi`. */
function replay(lines, entity, knownAt = futureOf(entity)) {
  let lanes = new Map();
  let multi = false;
  for (const line of withoutRetracted(lines.filter((line) => line.learned <= knownAt))) {
    if (line.multi && !multi) {
      multi = true;
      lanes = groupBy(lanes.get(null) ?? [], (span) => span.line.value);
    }
    const name = multi ? line.value : null;
    if (!lanes.has(name)) lanes.set(name, []);
    if (line.op === "end") endValue(lanes.get(name), line);
    else assertValue(lanes.get(name), line, futureOf(entity));
  }
  return [...lanes.values()].filter((lane) => lane.length);
}

/** The lines that hold at `instant`, oldest record first: `fact_values`, of which `fact_at` is the last. */
const holdingAt = (lanes, instant) => lanes.flatMap((lane) => spanAt(lane, instant)?.line ?? []).sort(byRecord);
