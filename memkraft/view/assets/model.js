// Answers as objects. In an answer, and in a whole snapshot, notes refer to each other by their place in `notes`.

const page = JSON.parse(byId("data").textContent);
const TIERS = ["core", "recall", "archival"];
const SHARED = "*"; // in place of a project's name
const CONTEXT = ["task", "agent", "channel"];
// More marks than this can be neither read nor laid out at once.
const MOST_NODES = 400;

const fold = (text) => text.normalize("NFC").toLowerCase().replace(/\s+/g, " ").trim();

function join(one, other) {
  if (!other || one === other) return;
  one.near.add(other);
  other.near.add(one);
}

// For each scope that an answer has named: its members if it is a channel, else null.
const membersOf = new Map();

function connect({ notes, entities, scopes = [] }) {
  for (const [scope, members] of scopes) membersOf.set(scope, members);
  const at = (place) => notes[place];
  for (const note of notes) {
    Object.assign(note, { id: note.id ?? note.path, text: note.text ?? "", backlinks: new Set(), near: new Set() });
  }
  for (const note of notes) {
    note.links = (note.links ?? []).map(([spelled, place]) => ({ spelled, target: at(place) }));
    note.addresses = new Map(note.addresses?.map(([written, place]) => [written, at(place)]));
    note.replaces = note.replaces?.map(at) ?? [];
    note.replacedBy = note.replacedBy?.map(at) ?? [];
    note.files &&= note.files.map(at);
    note.earlier = at(note.earlier);
    note.later = at(note.later);
    note.properties ??= [];
    note.factsByScope = new Map();
    for (const { target } of note.links) {
      target.backlinks.add(note);
      join(note, target);
    }
    join(note, at(note.beside) ?? note.replacedBy[0]);
  }
  for (const entity of entities) {
    Object.assign(entity, { file: at(entity.file), about: at(entity.about) });
    entity.file.entity = entity;
    for (const note of [entity.file, entity.about]) note.factsByScope.set(entity.file.scope, entity);
    join(entity.file, entity.about);
  }
}

/** Turn the places in an answer into the notes at them. */
function resolvePlaces(answer, notes) {
  const at = (place) => notes[place];
  answer.note = at(answer.note);
  answer.backlinks &&= answer.backlinks.map(at);
  for (const item of [answer.results, answer.entries, answer.items].flatMap((list) => list ?? [])) {
    item.note = at(item.note);
  }
  for (const group of answer.groups ?? []) group.notes = group.notes.map(at);
  return answer;
}

const property = (note, name) => note.properties.find(([key]) => key.toLowerCase() === name)?.[1].join(", ");

// A note that is renamed while the page is open keeps its place, which goes by the first path that it had.
const firstPaths = new Map();
const firstPath = (path) => firstPaths.get(path) ?? path;

const exists = (note) => Boolean(note) && note.kind !== "missing";
const isLive = (note) => note.kind !== "tombstone";
const isProse = (note) => note.kind === "note" || note.kind === "memory";
const awaitsVerdict = (note) => isLive(note) && note.status === "tentative" && !note.superseded;
const isLog = (note) => CONTEXT.includes(note.kind) || note.kind === "episode";
const inGraph = (note) => isLive(note) && (note.near.size > 0 || !isLog(note));
const inOneProject = (a, b) => a.scope === b.scope;
const isCoreHub = (note) => note.tier === "core" && note.near.size > 0;

/** Of each conversation's files, only the first that is given. */
function onceEach(notes) {
  const wholeOf = (note) => (note.conversation ? `${note.scope} ${note.conversation}` : note);
  return [...groupBy(notes, wholeOf).values()].map(([first]) => first);
}

/** A folder that holds nothing but talk shows that, or it could not be searched. */
function forGraph(notes) {
  const drawn = notes.filter(inGraph);
  return drawn.length ? drawn : onceEach(notes.filter((note) => note.kind === "episode"));
}

/** Linked core notes first, then the best connected, and of the unlinked the last changed. */
const byProminence = (a, b) =>
  isCoreHub(b) - isCoreHub(a) ||
  exists(b) - exists(a) ||
  b.near.size - a.near.size ||
  TIERS.indexOf(a.tier) - TIERS.indexOf(b.tier) ||
  (a.near.size ? 0 : b.changed - a.changed) ||
  (a.path < b.path ? -1 : 1);

/** All that confirming `note` would replace: what it names, and so on through those that are tentative too. */
function wouldReplace(note) {
  const found = new Set(note.replaces);
  for (const older of found) {
    if (older.status === "tentative") older.replaces.forEach((other) => found.add(other));
  }
  return [...found].filter((older) => older !== note);
}
