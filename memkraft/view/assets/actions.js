// A live page's buttons. Each asks the server for one change, and keeps the steps that take it back.

const undoable = [];
let isActing = false;

/** The line at the foot of the page. */
function tell(text, { failed = false, canUndo = false } = {}) {
  const node = setAttributes(byId("message"), { class: failed && "failed" });
  const close = button("×", () => tell(""), { "aria-label": "Dismiss" });
  fill(node, text && [el("span", {}, text), canUndo && keyButton("Undo", "u", undo), close]);
}

const keyButton = (label, key, onclick, attributes = {}) =>
  button([label, key && el("kbd", { "aria-hidden": true }, key)], onclick, { "aria-keyshortcuts": key, ...attributes });

/** What stands in the way of showing the folder as it is. It has its own line, so that it wipes out no message. */
const tellTrouble = (text) => patch(byId("trouble"), text);

/** One change at a time, so that a key that is held down cannot act on a card that has not been seen yet. */
async function change(steps, onDone, onFailure) {
  if (isActing) return;
  isActing = true;
  const outcome = await source.act(steps).catch((error) => error);
  // The page is brought up to date first, so that the next key finds the next card.
  await refresh().finally(() => (isActing = false));
  // Without an answer, nobody can tell whether the request arrived.
  const verdict = outcome.cause ? "Probably not done." : "Not done.";
  if (outcome instanceof Error) onFailure(`${verdict} ${outcome.message}`, outcome);
  else onDone(outcome);
}

/** The server refuses a step if the note is no longer the version that was on screen. */
const asSeen = ({ path, version }) => ({ path, version });

/** `told` is what to tell the person afterwards. With a `dialog`, a refusal that they can mend is shown in it. */
function attempt(step, told, dialog) {
  const onDone = ({ undo: steps, warnings }) => {
    dialog?.close();
    // Or the next undo would take back an earlier action in this one's place.
    if (!steps.length) undoable.length = 0;
    else undoable.push({ steps, told, path: step.path });
    tell([told, ...warnings].join(" — "), { canUndo: steps.length > 0 });
  };
  const onFailure = (problem, { rule }) => {
    // A dialog with the person's own text stays, so that they can copy it.
    if (rule === "changed" && !dialog?.querySelector("textarea")) dialog?.close();
    if (dialog?.open) fill(dialog.querySelector("[role=alert]"), problem);
    else tell(problem, { failed: true });
  };
  return change([step], onDone, onFailure);
}

const perform = (note, step, done, dialog) =>
  attempt({ ...asSeen(note), ...step }, `${done}: ${shorten(note.label, 60)}`, dialog);

/** An undo that fails stays the next one until the person skips it. */
function undo() {
  const last = undoable.at(-1);
  if (!last) return;
  const settle = (text) => {
    undoable.pop();
    tell(`${text} ${last.told}`, { canUndo: undoable.length > 0 });
  };
  const onFailure = (problem) => {
    const skip = button("Skip it", () => isActing || settle("Left as it is."));
    tell([`Undo of “${last.told}”. ${problem} `, button("Try again", undo), " ", skip], { failed: true });
  };
  const onDone = () => {
    if (address.view === "review") go({ ...address, path: last.path }, { replace: true });
    settle("Undone.");
  };
  change(last.steps, onDone, onFailure);
}

const retract = (note, dialog) => perform(note, { action: "retract" }, "Retracted", dialog);

/** A click is aimed at one note. A key, for which `detail` is 0, may be a slip. */
const retractOrAsk = (note, { detail }) => (detail ? retract(note) : askRetract(note));

function buttonsFor(note) {
  const simple = (label, key, action, done) => keyButton(label, key, () => perform(note, { action }, done));
  if (!isLive(note)) return [simple("Restore", "r", "restore", "Restored"), forgetButton(note)];
  return [
    awaitsVerdict(note) && keyButton("Confirm", "c", () => askEvidence(note), { class: "primary" }),
    keyButton("Retract", "x", (event) => retractOrAsk(note, event)),
    isProse(note) && keyButton("Supersede", "s", () => askOlder(note)),
    !isLog(note) && keyButton("Tier", "t", () => askTier(note)),
    note.weight < 1 && simple("Undo decay", "r", "undecay", "Weight restored"),
    isCorrectable(note) && button("Correct", () => askCorrection(note)),
    forgetButton(note),
  ];
}

/** Buttons belong to one state of one note, so a press that began on another's cannot end on them. */
const stateOf = (note) => `${note.path} ${note.version}`;
const actionsOn = (note, ...buttons) => el("div", { class: "actions", "data-key": stateOf(note) }, buttons);

/** Buttons on a live page that may write, commands in a snapshot, and nothing for a reader. */
function actionsFor(note) {
  if (!exists(note)) return null;
  const examine = note.problem && !page.account && command("Examine", commandLine("doctor"));
  if (!source.isLive) return [examine, commandsFor(note)];
  return [examine, page.writes && actionsOn(note, buttonsFor(note))];
}

/** Whether showing only these `notes` would take away the buttons that the pointer rests on. */
function pullsButtonsAway(notes) {
  const aimedAt = CAN_HOVER.matches && !isActing && document.querySelector("main .actions:hover");
  return Boolean(aimedAt) && !notes.some((note) => stateOf(note) === aimedAt.dataset.key);
}

/** The second click of a double click would land on whatever the first has brought there. */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest(".actions, dialog, #message")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** The button under `root` that has this key. */
const buttonWith = (root, key) => root?.querySelector(`button[aria-keyshortcuts="${CSS.escape(key)}"]`);
