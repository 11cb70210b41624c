// A snapshot's search. It has no index, but weighs as the library does: rare words, in a name, close together.

const [SATURATION, LENGTH_MATTERS] = [1.2, 0.75];
const [IN_NAME, IN_ONE_LINE] = [1, 2];
const MOST_RESULTS = 200;

function searchableText(note) {
  const keys = note.kind === "facts" ? note.entity.keys : [];
  const isOwn = (line) => line.scope === note.scope;
  const facts = keys.map(([key, lines]) => [key, lines.filter(isOwn).map((line) => line.value)]);
  const pairs = [...note.properties, ...facts, ...(note.memory?.keys ?? [])];
  const events = note.task?.history.map((event) => event.note) ?? [];
  const listed = pairs.map(([key, items]) => `${key}: ${items.join(", ")}`);
  return [withoutComments(note.text), ...listed, ...events, note.label].join("\n").normalize("NFC");
}

const countIn = (text, pattern) => text.match(pattern)?.length ?? 0;

/** The line that holds the most telling terms, and their weight. */
function bestLine(note, terms) {
  const lines = note.words.split("\n");
  const weigh = (line) => terms.reduce((sum, term) => sum + (line.search(term.pattern) < 0 ? 0 : term.rarity), 0);
  const best = heaviest(lines, weigh);
  return { weight: weigh(best), text: searchableText(note).split("\n")[lines.indexOf(best)] };
}

function searchNotes(notes, query) {
  for (const note of notes) {
    note.words ??= plain(searchableText(note));
    note.names ??= plain(`${note.label} ${note.id.replace(/^.*\/|\.md$/gi, "")}`.normalize("NFC"));
  }
  const usualLength = notes.reduce((sum, note) => sum + note.words.length, 1) / notes.length;
  const scores = new Map();
  const terms = termsOf(query).map(({ pattern, weight }) => {
    const holders = notes.filter((note) => note.names.search(pattern) >= 0 || note.words.search(pattern) >= 0);
    const rarity = weight * Math.log(1 + notes.length / (holders.length + 0.5));
    for (const note of holders) {
      const count = countIn(note.words, pattern);
      const damping = SATURATION * (1 - LENGTH_MATTERS + (LENGTH_MATTERS * note.words.length) / usualLength);
      const inText = (count * (SATURATION + 1)) / (count + damping);
      const inName = countIn(note.names, pattern) ? IN_NAME : 0;
      scores.set(note, (scores.get(note) ?? 0) + rarity * (inText + inName));
    }
    return { pattern, rarity };
  });
  // A name or an id that is typed in full comes first, and a name that is half typed is still found.
  const typed = plain(fold(query));
  for (const note of notes.filter((other) => other.names.startsWith(typed))) {
    scores.set(note, plain(fold(note.label)) === typed ? Infinity : (scores.get(note) ?? 0));
  }
  const withId = notes.find((note) => [note.id, note.conversation, note.requests].flat().includes(query.trim()));
  if (withId) scores.set(withId, Infinity);
  const ranked = onceEach([...scores.keys()].sort((a, b) => scores.get(b) - scores.get(a)));
  const results = ranked.slice(0, MOST_RESULTS).map((note) => {
    const line = bestLine(note, terms);
    const score = scores.get(note) + IN_ONE_LINE * line.weight;
    return { note, score, excerpt: line.weight ? line.text : "", at: note === withId && query.trim() };
  });
  return { results: results.sort((a, b) => b.score - a.score), total: ranked.length };
}
