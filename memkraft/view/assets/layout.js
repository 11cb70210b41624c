// Where the graph's notes go. There is no randomness, so the same notes always make the same picture.

const LINK_LENGTH = 45;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/** Reorder so that linked notes start out close together. */
function depthFirst(notes) {
  const [left, order] = [new Set(notes), []];
  const visit = (note) => {
    if (!left.delete(note)) return;
    order.push(note);
    note.near.forEach(visit);
  };
  notes.forEach(visit);
  return order;
}

function repel(points, heat) {
  for (let i = 0; i < points.length; i++) {
    const a = points[i];
    for (let j = 0; j < i; j++) {
      const b = points[j];
      const dx = a.x - b.x;
      const dy = a.y - b.y;
      const force = (260 * heat) / Math.max(dx * dx + dy * dy, 25);
      a.vx += dx * force;
      a.vy += dy * force;
      b.vx -= dx * force;
      b.vy -= dy * force;
    }
  }
}

/** A link pulls hardest on the end that has fewer others, so hubs stay put and their leaves fan out. */
function attract(edges, heat) {
  for (const [a, b] of edges) {
    const dx = b.x - a.x;
    const dy = b.y - a.y;
    const length = Math.hypot(dx, dy) || 1;
    const wanted = LINK_LENGTH + 20 * Math.sqrt(Math.max(a.degree, b.degree));
    const force = (heat * (length - wanted)) / length / Math.min(a.degree, b.degree) / (a.degree + b.degree);
    a.vx += dx * force * b.degree;
    a.vy += dy * force * b.degree;
    b.vx -= dx * force * a.degree;
    b.vy -= dy * force * a.degree;
  }
}

/** A point for each note, and the pairs of points that are linked. `pinned(note)` gives a place that must stay. */
function layOut(notes, pinned) {
  const points = depthFirst(notes).map((note, at) => {
    const [radius, angle] = [25 * Math.sqrt(at + 0.5), at * GOLDEN_ANGLE];
    const { x, y } = pinned(note) ?? { x: radius * Math.cos(angle), y: radius * Math.sin(angle) };
    return { note, at, x, y, vx: 0.1, vy: 0.1, degree: 0 };
  });
  const loose = points.filter((point) => !pinned(point.note));
  const pointOf = new Map(points.map((point) => [point.note, point]));
  const edges = points.flatMap((a) =>
    [...a.note.near].map((note) => [a, pointOf.get(note)]).filter(([, b]) => b?.at > a.at),
  );
  for (const end of edges.flat()) end.degree++;
  const cooling = points.length > 200 ? 0.96 : 0.985;
  for (let heat = 1; heat > 0.01 && loose.length; heat *= cooling) {
    repel(points, heat);
    attract(edges, heat);
    for (const point of loose) {
      // Gravity keeps separate groups in sight.
      const gravity = heat * (point.degree ? 0.06 : 0.075);
      point.x += point.vx = (point.vx - point.x * gravity) * 0.6;
      point.y += point.vy = (point.vy - point.y * gravity) * 0.6;
    }
  }
  return { points: notes.map((note) => pointOf.get(note)), edges };
}
