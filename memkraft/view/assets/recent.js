// The recent view: what was learned, said and done, by day and then by project.

const VERB_TINTS = { learned: "core", said: "recall", done: "archival" };
const NO_PROJECT = "Shared by all projects";
const NO_DAY = "No date in the file";
const WEEKDAY = new Intl.DateTimeFormat("en", { weekday: "long", timeZone: "UTC" });

function recentEntry({ at, verb, text, note }) {
  const open = () => (note.kind === "facts" ? go({ view: "facts", path: note.path }) : openNote(note));
  return el("li", { class: "entry" },
    muted(at != null && isoMinute(at).slice(11)),
    badge(verb, VERB_TINTS[verb]),
    el("div", {},
      button(noteLabel(note), open, { class: "link" }),
      awaitsVerdict(note) && [" ", badge("tentative", "warn")],
      note.superseded && [" ", badge("superseded")],
      text && el("p", { class: "muted" }, text),
    ),
  );
}

function recentDay([day, entries]) {
  const projects = groupBy(entries, ({ note }) => fold(note.scope ?? ""));
  const project = (own) => {
    const name = own[0].note.scope ?? NO_PROJECT;
    const list = el("ul", {}, own.map(recentEntry));
    return el("section", { class: "card", "aria-label": name, "data-key": name }, heading(name, own.length), list);
  };
  const sharedLast = [...projects].sort(([a], [b]) => !a - !b).map(([, own]) => own);
  return el("section", { class: "day", "aria-label": day, "data-key": day },
    el("h2", {}, day, " ", day !== NO_DAY && muted(WEEKDAY.format(entries[0].at))), sharedLast.map(project),
  );
}

function projectChooser(projects, chosen) {
  const names = new Set([...projects, chosen].filter((name) => name && name !== SHARED));
  const options = [["", "All"], ...[...names].map((name) => [name, name]), [SHARED, NO_PROJECT]];
  return chooser("Project", options, (project) => go({ view: "recent", project }));
}

class RecentView extends Board {
  node = el("div", { class: "sheet" });
  atFirst = 100;

  async load(wanted) {
    const [loaded, { projects }] = await Promise.all([super.load(wanted), source.ask("projects")]);
    return { ...loaded, projects };
  }

  draw({ board, limit, projects }) {
    const { project = "" } = address;
    if (!this.isNew(board, projects, project)) return;
    const days = [...groupBy(board.entries, ({ at }) => (at == null ? NO_DAY : isoDay(at)))];
    const about = el("p", {}, "Memories, facts, conversations and tasks show here as they come.");
    const older = source.isLive ? moreButton(limit) : muted(`A snapshot holds the last ${page.recent.entries.length}.`);
    const listed = days.length ? days.map(recentDay) : emptyState("Nothing has happened yet", about);
    redraw(this.node, projectChooser(projects, project), listed, board.more && older);
    this.node.querySelector("select").value = project;
  }
}
