// The questions that an action asks first. Each names what it is about.

const aboutNote = (note) => [paragraph(note.label), noteOrigin(note)];

function openDialog(title, about, ...children) {
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove(), onkeydown: pressInDialog },
    spread(el("h2", {}, title), button("Cancel", () => dialog.close())),
    el("div", {}, about),
    children,
    el("p", { class: "notice", role: "alert" }),
  );
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input, textarea, [aria-pressed=true]")?.focus();
  return dialog;
}

function pressInDialog(event) {
  const key = !event.repeat && shortcut(event);
  if (key) buttonWith(event.currentTarget, key)?.click();
}

/** Cancel has the keyboard, so that neither Space nor Enter in a run of typing says yes. `agree` gets the dialog. */
function askFirst(title, about, label, agree, key) {
  const dialog = openDialog(title, about, buttonRow(keyButton(label, key, () => agree(dialog), { class: "primary" })));
}

const askRetract = (note) => askFirst("Retract this?", aboutNote(note), "Retract", retract.bind(null, note), "x");

function askEvidence(note) {
  const box = el("input", { required: "", placeholder: EVIDENCE, "aria-label": "Evidence" });
  const onsubmit = (event) => {
    event.preventDefault();
    perform(note, { action: "confirm", evidence: box.value }, "Confirmed", dialog);
  };
  const form = el("form", { class: "spread", onsubmit }, box, el("button", { class: "primary" }, "Confirm"));
  const dialog = openDialog("Confirm", aboutNote(note), form);
}

function askTier(note) {
  const choice = (tier) => {
    const onclick = () => perform(note, { action: "tier", tier }, `Moved to ${tier}`, dialog);
    return keyButton(tier, tier[0], onclick, { "aria-pressed": String(tier === note.tier) });
  };
  const dialog = openDialog("Set the tier", aboutNote(note), buttonRow(TIERS.map(choice)));
}

function supersede(note, older, dialog) {
  const done = note.status === "tentative" ? "Set to supersede once confirmed" : "Now supersedes the older one";
  return perform(note, { action: "supersede", older: asSeen(older) }, done, dialog);
}

/** Those of the note's own project come first. */
async function olderCandidates(note, query) {
  const { results } = await source.ask("search", { q: query || note.label, project: note.scope });
  const others = results.filter(({ note: other }) => isProse(other) && !other.superseded && other.path !== note.path);
  return others.toSorted((a, b) => inOneProject(b.note, note) - inOneProject(a.note, note));
}

function askOlder(note) {
  const search = async (q) => {
    const results = await olderCandidates(note, q).catch(() => []);
    if (q === finder.box.value) finder.show({ results }, { q });
  };
  const choose = (older) => {
    if (inOneProject(older, note)) supersede(note, older, dialog);
    else askAcross(note, older, dialog);
  };
  const draw = (result, query) => [searchResult(result, query), noteOrigin(result.note)];
  const finder = new Finder({ label: "Search for what it replaces", draw, choose, search });
  const dialog = openDialog("Supersede", aboutNote(note), finder.node);
  search("");
}

function askAcross(note, older, list) {
  const [from, to] = [older, note].map(({ scope }) => (scope ? `the project “${scope}”` : "all projects"));
  const warning = `This belongs to ${from}, and would be gone from there. Its replacement belongs to ${to}.`;
  askFirst("Supersede across projects?", [aboutNote(older), notice(warning)], "Supersede anyway", (dialog) => {
    dialog.close();
    supersede(note, older, list);
  });
}
