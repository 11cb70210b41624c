// A project's page: the brief that its next conversation will get, what the hooks gave lately, and its conversations.

const CITED_ID = /(?<=\[)([mt]-[0-9a-f]{10})(?=\])/;
const PAUSES = {
  project: "This project is paused on this machine.",
  all: "All projects are paused on this machine.",
};

/** The text as an agent gets it, except that the ids in it can be opened. */
function givenText(text) {
  const link = (id) => button(id, () => openNote({ path: id }, { at: id }), { class: "link" });
  return el("pre", { class: "given" }, text.split(CITED_ID).map((piece, at) => (at % 2 ? link(piece) : piece)));
}

function ruleButtons(rule, { items, project, agent }) {
  const others = items.map((item) => item.rule).filter((other) => other !== rule && other?.exchange === rule.exchange);
  return [
    button("Keep", () => askToKeep(rule, { project, agent })),
    button("Dismiss", () => dismissRule(rule, others, { project, agent })),
  ];
}

const keyButtons = (item, { project }) => [
  button("Correct", () => askValue(item, project)),
  button("Retract", () => setKey(item, project)),
];

const citedButtons = (note) => [
  isCorrectable(note) && button("Correct", () => askCorrection(note)),
  note.kind === "task" && button("Correct", () => askReport(note)),
  button("Retract", (event) => retractOrAsk(note, event)),
  forgetButton(note),
];

function itemButtons(item, brief) {
  if (item.rule) return ruleButtons(item.rule, brief);
  return item.key == null ? citedButtons(item.note) : keyButtons(item, brief);
}

/** What an item's buttons are bound to. */
const subjectOf = ({ rule, note }) => (rule ? { path: rule.exchange, version: rule.version } : note);
const pauseOf = ({ project, paused }) => ({ path: project, version: paused });

function briefItem(item, brief) {
  const subject = subjectOf(item);
  const text = givenText(item.text);
  if (!subject) return el("div", { class: item.text.startsWith("## ") ? "title" : "remark" }, text);
  const buttons = page.writes && actionsOn(subject, itemButtons(item, brief));
  return el("article", { "data-key": `${subject.path} ${item.rule?.version ?? item.key ?? ""}` }, text, buttons);
}

function projectControls(brief) {
  const { project, paused } = brief;
  const pause = () => attempt({ action: "pause", project, paused }, `Paused: ${project}`);
  const resumed = paused === "all" ? "all projects" : project;
  const resume = () => attempt({ action: "resume", project, paused }, `Resumed: ${resumed}`);
  const forget = () => askToForget({ project }, paragraph(`Everything of the project “${project}”.`));
  return actionsOn(pauseOf(brief),
    paused ? button(paused === "all" ? "Resume all projects" : "Resume", resume) : button("Pause", pause),
    button("Forget the project…", forget),
  );
}

function briefSection(brief) {
  const silence = "Nothing is captured, and conversations get no brief. This is what they would get otherwise.";
  return region("Brief",
    el("h2", {}, "What the next conversation is told"),
    brief.paused && notice(`${PAUSES[brief.paused]} ${silence}`),
    el("div", { class: "card brief" }, brief.items.map((item) => briefItem(item, brief))),
  );
}

function toldEntry({ at, hook, why, text, conversation: id, note }) {
  const to = note ? noteLink(note, note.label) : el("code", {}, id || "no id");
  return el("details", { class: "card", "data-key": `${at} ${hook} ${id}` },
    el("summary", {}, at != null && isoMinute(at), " ", badge(hook), " ", why),
    remark("To the conversation: ", to),
    givenText(text),
  );
}

const conversationEntry = ({ at, note }) =>
  el("div", { class: "dated", "data-key": note.path }, muted(isoMinute(at)), noteLink(note, note.label));

function projectList(title, { entries, more }, draw, { limit, none }) {
  return region(title,
    el("h2", {}, title),
    entries.length === 0 && remark(none),
    el("ul", { class: "stack" }, entries.map((entry) => el("li", {}, draw(entry)))),
    more && moreButton(limit),
  );
}

class ProjectView {
  node = el("div", { class: "sheet project" });
  isNew = watcher();

  async load({ project: wanted, agent, show }) {
    const { projects, latest } = await source.ask("projects");
    const project = wanted ?? latest;
    if (!project) return {};
    const limit = numberIn(show, 10, Infinity);
    const asked = [source.ask("project", { project, agent, limit }), source.ask("told", { project, limit })];
    const [brief, told] = await Promise.all(asked);
    const offered = [pauseOf(brief), ...brief.items.map(subjectOf).filter(Boolean)];
    return { settled: { project }, projects, brief, told, limit, offered };
  }

  draw({ projects, brief, told, limit }) {
    if (!this.isNew(projects, brief, told)) return;
    const about = paragraph("A project shows here once it has a memory, a task or a conversation.");
    if (!brief) return redraw(this.node, emptyState("No projects yet", about));
    const menus = el("div", { class: "menus" },
      chooser("Project", [...projects, brief.project], brief.project, (project) => go({ view: "project", project })),
      chooser("Agent", brief.agents, brief.agent, (agent) => go({ ...address, agent })),
      page.isLocal && projectControls(brief),
    );
    const untold = page.isLocal ? "Nothing yet, on this machine." : "Hooks keep no such log on a gateway.";
    redraw(this.node,
      menus,
      membersLine(brief.project),
      briefSection(brief),
      projectList("What the hooks gave lately", told, toldEntry, { limit, none: untold }),
      projectList("Conversations", brief, conversationEntry, { limit, none: "None is stored." }),
    );
  }
}
