// The recent view: what was learned, said and done, by day and then by project.

const VERB_TINTS = { learned: "core", said: "recall", done: "archival" };
const NO_PROJECT = "Shared by all projects";
const NO_DAY = "No date in the file";
const NOT_PROJECTS = new Map([["", "All"], [SHARED, NO_PROJECT]]);
const WEEKDAY = new Intl.DateTimeFormat("en", { weekday: "long", timeZone: "UTC" });

function recentEntry({ at, verb, text, note, turn }) {
  const open = () =>
    note.kind === "facts" ? go({ view: "facts", path: note.path, on: isoDay(at) }) : openNote(note, { at: turn });
  return el("li", { class: "entry" },
    muted(at != null && isoMinute(at).slice(11)),
    badge(verb, VERB_TINTS[verb]),
    el("div", {},
      button(noteLabel(note), open, { class: "link" }),
      awaitsVerdict(note) && [" ", badge("tentative", "warn")],
      note.superseded && [" ", badge("superseded")],
      text && remark(text),
    ),
  );
}

function recentDay([day, entries]) {
  const projects = groupBy(entries, ({ note }) => note.scope);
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
    const about = paragraph("Memories, facts, conversations and tasks show here as they come.");
    const older = source.isLive ? moreButton(limit) : muted(`A snapshot holds the last ${page.recent.entries.length}.`);
    const listed = days.length ? days.map(recentDay) : emptyState("Nothing has happened yet", about);
    const choose = (chosen) => go({ view: "recent", project: chosen });
    const menu = chooser("Project", ["", ...projects, project, SHARED], project, choose, NOT_PROJECTS);
    redraw(this.node, menu, listed, board.more && older);
  }
}
