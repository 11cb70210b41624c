// Forgetting cannot be undone, so it shows the dry run first, and then erases only what that showed.

function forgettingPlan({ results, total, changed, outOfReach }) {
  const going = ({ note }) => el("p", { title: note.path }, noteName(note));
  const part = (title, count, items, draw) =>
    count > 0 && region(title, heading(title, count), paged(items, draw, { size: 8 }));
  return el("div", { class: "plan" },
    part("Erased for good", total, results, going),
    total > results.length && muted(`The first ${digits(results.length)} are listed.`),
    part("Changed", changed.length, changed, (path) => el("code", {}, path)),
    part("Out of its reach", outOfReach.length, outOfReach, (text) => text),
  );
}

/** `what` is a note as it was seen, or `{project}`. Cancel has the keyboard, and no key says yes. */
async function askToForget(what, about) {
  const waiting = remark("Finding what would go…");
  const dialog = openDialog("Forget this for good?", about, waiting);
  const plan = await source.ask("forgetting", what).catch((error) => error);
  if (plan instanceof Error) {
    waiting.remove();
    return fill(dialog.querySelector("[role=alert]"), plan.message);
  }
  const forget = () => attempt({ action: "forget", ...what, shown: plan.shown }, "Forgotten.", dialog);
  const yes = buttonRow(button("Forget for good", forget, { class: "danger" }));
  waiting.replaceWith(forgettingPlan(plan), yes);
}

const forgetButton = (note) => page.isLocal && button("Forget…", () => askToForget(asSeen(note), aboutNote(note)));
