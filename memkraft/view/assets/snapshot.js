// A snapshot holds the whole folder, and answers by itself the questions that a live page asks its server.

/** As `link_graph`, nearest first: a hop reaches a note's links, its backlinks, and what those link to beside it. */
function neighbourhood(centre, hops) {
  const targets = (note) => note.links.map((link) => link.target);
  const seen = new Set([centre]);
  const read = new Set();
  let frontier = [centre];
  for (let hop = 0; hop < hops; hop++) {
    const sources = new Set(frontier.flatMap((note) => [note, ...note.backlinks]).filter((note) => !read.has(note)));
    const linked = [...frontier.flatMap(targets), ...sources].sort(byProminence);
    const beside = [...sources].flatMap(targets).sort(byProminence);
    frontier = [...new Set([...linked, ...beside])].filter((note) => !seen.has(note));
    for (const note of sources) read.add(note);
    for (const note of frontier) seen.add(note);
  }
  return [...seen];
}

class SnapshotSource {
  isLive = false;
  kept = new Map();

  constructor({ notes }) {
    connect(page);
    for (const board of [page.review, page.recent]) resolvePlaces(board, notes);
    this.live = notes.filter(isLive).sort(byProminence);
    this.byPath = new Map([...notes, ...this.live.toReversed()].map((note) => [note.path, note]));
  }

  /** The same question gets the same object, by which a view knows that it need not draw again. */
  async ask(question, given = {}) {
    const key = JSON.stringify(given);
    if (this.kept.get(question)?.key !== key) this.kept.set(question, { key, answer: this[question](given) });
    return this.kept.get(question).answer;
  }

  summary = () => page.summary;
  tasks = () => page.tasks;
  review = () => page.review;
  overview = () => arranged({ notes: this.live, isWhole: true });
  search = ({ q }) => searchNotes(this.live, q);

  projects() {
    const scopes = page.recent.entries.map(({ note }) => note.scope).filter(Boolean);
    return { projects: [...new Set(scopes)].sort() };
  }

  recent({ project }) {
    const isWanted = ({ note }) => !project || (note.scope ?? SHARED) === project;
    return { ...page.recent, entries: page.recent.entries.filter(isWanted) };
  }

  around({ path, hops }) {
    const centre = this.byPath.get(path);
    const notes = centre && isLive(centre) ? neighbourhood(centre, hops) : [];
    return { notes, total: notes.length };
  }

  note({ path }) {
    const note = this.byPath.get(path);
    const backlinks = [...(note?.backlinks ?? [])].sort((a, b) => (a.path < b.path ? -1 : 1));
    return { note, backlinks, total: backlinks.length };
  }

  entities({ q = "" }) {
    const fitting = page.entities.filter((entity) => entity.keys.length && fold(entity.name).includes(fold(q)));
    return { results: fitting.map(({ file }) => ({ note: file })).sort((a, b) => b.note.changed - a.note.changed) };
  }
}
