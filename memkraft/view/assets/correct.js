// The dialogs in which a person puts right what agents are told.

/** Each of the `choices` is a button's label and what it does with the text. */
function askText(title, about, { text = "", advice, choices }) {
  const box = el("textarea", { rows: 7, "aria-label": "Text" });
  box.value = text;
  const offer = ([label, use], at) => {
    const onclick = () => {
      if (box.value.trim()) use(box.value, dialog);
      else fill(dialog.querySelector("[role=alert]"), "Write the text first.");
    };
    return button(label, onclick, { class: at === 0 && "primary" });
  };
  const buttons = buttonRow(choices.filter(Boolean).map(offer));
  const dialog = openDialog(title, about, box, remark(advice), buttons);
}

/** A text that the page has only in part would lose its end. */
const isCorrectable = (note) => isProse(note) && !note.cut && !note.problem && !note.superseded;

function askCorrection(note) {
  const text = note.text.trim();
  const before = note.text.slice(0, note.text.indexOf(text));
  const after = note.text.slice(before.length + text.length);
  const edit = (typed, dialog) => {
    if (typed.trim() === text) dialog.close();
    else perform(note, { action: "edit", text: before + typed.trim() + after }, "Edited", dialog);
  };
  const replace = (typed, dialog) => perform(note, { action: "replace", text: typed }, "Replaced", dialog);
  const isMemory = note.kind === "memory";
  const advice = isMemory
    ? "Edit it if it was written wrongly. Replace it if things have changed: the old text then stays as history."
    : "The note's properties stay as they are.";
  const choices = [["Save the edit", edit], isMemory && ["Save as its replacement", replace]];
  askText("Correct", noteOrigin(note), { text, advice, choices });
}

function askReport(task) {
  const report = (text, dialog) => perform(task, { action: "report", text }, "Updated", dialog);
  const advice = "Say how the task stands. This joins its history as the latest note, and cannot be undone.";
  askText("Correct", aboutNote(task), { advice, choices: [["Add to the task", report]] });
}

/** With no `value`, the key is removed from the agent's working memory for that project. */
function setKey({ note, key }, project, value, dialog) {
  const step = { ...asSeen(note), action: "key", project, key, value };
  return attempt(step, `${value ? "Edited" : "Retracted"}: ${shorten(key, 60)}`, dialog);
}

function askValue(item, project) {
  const save = (text, dialog) => setKey(item, project, text, dialog);
  const advice = "It is stored as text, for this project only.";
  askText("Correct", paragraph(item.key), { text: item.value, advice, choices: [["Save the edit", save]] });
}

/** `brief` is the project and the agent of the brief that quotes the rule. */
function askToKeep(rule, brief) {
  const keep = (text, dialog) =>
    attempt({ action: "keep", ...brief, version: rule.version, text }, `Kept: ${shorten(text, 60)}`, dialog);
  const advice = "It becomes a confirmed preference of this project. Word it so that it is clear on its own.";
  askText("Keep this rule", paragraph(rule.said), { text: rule.words, advice, choices: [["Keep", keep]] });
}

/** A whole exchange is dismissed, so it asks first if the brief quotes `others` from there. */
function dismissRule(rule, others, brief) {
  const step = { action: "dismiss", ...brief, version: rule.version, along: others.map(({ version }) => version) };
  const dismiss = (dialog) => attempt(step, `Dismissed: ${shorten(rule.words, 60)}`, dialog);
  if (!others.length) return dismiss();
  const quotes = [rule, ...others].map(({ words }) => el("pre", {}, words));
  const about = [paragraph("These were said in one exchange, and go together."), quotes];
  askFirst("Dismiss them all?", about, "Dismiss all", dismiss);
}
