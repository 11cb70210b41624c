// The commands that the page offers to copy. A snapshot has these where a live page has buttons.

const EVIDENCE = "How do you know that it is true?";

/** One word for a POSIX shell or fish, or on Windows for PowerShell, which also takes curly quotes for quotes. */
function shellWord(word) {
  if (/^[\w./:-]+$/.test(word)) return word;
  return `'${page.powershell ? word.replace(/['\u2018-\u201b]/g, "$&$&") : word.replace(/['\\]/g, "'\\$&'")}'`;
}

function commandLine(verb, names = [], options = {}) {
  const given = Object.entries(options).filter(([, value]) => value != null);
  const flags = given.flatMap(([flag, value]) => [`--${flag}`, value]);
  const rest = names.some((name) => name.startsWith("-")) ? [...flags, "--", ...names] : [...names, ...flags];
  const folder = page.folder ? ["--dir", page.folder] : [];
  return ["memkraft", ...[...folder, ...verb.split(" "), ...rest].map(shellWord)].join(" ");
}

function command(purpose, line) {
  const code = el("code", {}, line);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      fill(action, "Copied");
    } catch {
      getSelection().selectAllChildren(code); // a page served over plain HTTP has no clipboard
      fill(action, "Selected");
    }
  };
  const action = button("Copy", copy, { "aria-label": `Copy: ${purpose}`, onblur: () => fill(action, "Copy") });
  return el("div", { class: "command", "data-key": line, "data-whole": "" }, muted(purpose), code, action);
}

/** The evidence is the person's own, so the command cannot be copied until they have typed it. */
function confirmCommand(note) {
  const line = (evidence) => commandLine("memory confirm", [note.id], { evidence });
  const node = command("Confirm", line(""));
  const copy = node.querySelector("button");
  const oninput = ({ target }) => {
    fill(node.querySelector("code"), line(target.value.trim()));
    copy.disabled = !target.value.trim();
  };
  copy.disabled = true;
  const box = el("input", { placeholder: EVIDENCE, oninput });
  return [el("label", { class: "command", "data-key": note.path, "data-whole": "" }, muted("Evidence"), box), node];
}

/** What a person can do about a note from a shell, given where it stands. */
function commandsFor(note) {
  const act = (purpose, verb, { id } = note) => command(purpose, commandLine(verb, [id]));
  if (!isLive(note)) return [act("Restore", note.id === note.path ? "decay restore" : "memory restore")];
  const newer = (other) => (note.replacedBy.length > 1 ? `Retract ${other.id}` : "Retract the newer");
  return [
    awaitsVerdict(note) && confirmCommand(note),
    (awaitsVerdict(note) || note.superseded) && act("Retract", "memory retract"),
    note.replacedBy.map((other) => act(newer(other), "memory retract", other)),
    note.weight < 1 && act("Undo decay", "decay restore"),
  ];
}
