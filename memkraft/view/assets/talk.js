// A conversation as one text, by exchanges, however many files hold it. `talk/format.py` writes those.

const TURN_START = /^(?=### .*<!-- turn:)/m;
const TURN_HEADING = /^### (.*?)(?:, (\d{4}-\d\d-\d\d \d\d:\d\d(?: UTC|[-+][\d:]+)?))? <!-- turn:([0-9a-f]+) role:(\S+)/;
const TURN_MARK = / <!-- turn:[^>]*-->\s*$/;

function turnsIn(file) {
  const written = file.text.split(TURN_START).filter((text) => TURN_HEADING.test(text));
  return written.map((text) => {
    const [first, ...lines] = text.split("\n");
    const [, speaker, when, key, role] = TURN_HEADING.exec(first);
    const isAction = (line) => line.startsWith("- ");
    const said = lines.filter((line) => !isAction(line)).map((line) => line.replace(/^> ?/, "")).join("\n");
    const actions = lines.filter(isAction).map((line) => line.slice(2).replace(TURN_MARK, ""));
    return { file, speaker, when, id: `t-${key.slice(0, 10)}`, role, said, actions };
  });
}

/** Each request starts an exchange. A long answer goes on in the next file. */
function exchangesIn(files) {
  const found = [];
  for (const turn of files.flatMap(turnsIn)) {
    if (!found.length || turn.file.requests.includes(turn.id)) found.push([]);
    found.at(-1).push(turn);
  }
  return found;
}

function turnActions(actions) {
  const list = el("ul", { class: "doings" }, actions.map((action) => el("li", {}, el("code", {}, action))));
  return actions.length > 3 ? el("details", {}, el("summary", {}, counted(actions.length, "action")), list) : list;
}

/** What a user types is seldom markdown, and nothing that was said is hidden as a comment. */
function turnBlock({ file, id, role, said, actions }) {
  const isPlain = role === "user" || file.external;
  return el("div", { class: "turn", "data-key": id, "data-block": id },
    said.trim() && (isPlain ? el("p", { class: "said" }, said.trim()) : markdown(said, linksOf(file))),
    actions.length > 0 && turnActions(actions),
  );
}

/** The turns that one speaker takes in a row. Of many, those before the last words are folded. */
function runBlocks(turns) {
  const blocks = turns.map(turnBlock);
  const last = turns.findLastIndex((turn) => turn.said.trim());
  const [{ speaker, when, role, id }] = turns;
  const isFolded = role !== "user" && last > 2;
  const steps = isFolded && el("details", {}, el("summary", {}, counted(last, "step")), blocks.splice(0, last));
  return el("div", { class: role === "user" ? "run asked" : "run", "data-key": id },
    el("p", { class: "muted byline" }, el("strong", {}, speaker), " ", when), steps, blocks,
  );
}

function exchangeBlock(turns) {
  const [{ id }] = turns;
  const runs = [];
  for (const turn of turns) {
    if (turn.speaker === runs.at(-1)?.[0].speaker) runs.at(-1).push(turn);
    else runs.push([turn]);
  }
  return el("section", { class: "exchange", "data-key": id }, el("code", { class: "muted" }, id), runs.map(runBlocks));
}

function conversation(note) {
  const further = (file, label) => file && button(label, () => openNote(file), { class: "more" });
  return [
    note.external && notice(externalNotice(note)),
    further(note.earlier, "Earlier exchanges"),
    exchangesIn(note.files).map(exchangeBlock),
    note.files.some((file) => file.cut) && notice("Its longest files are cut."),
    further(note.later, "Later exchanges"),
  ];
}
