// The tasks view: what each agent is on, and the tasks in a column for each state.

const TASKS_AT_FIRST = 100;

/** Who has held a task, from its first delegator to its present agent, if it has one. */
function chainOf({ chain, agent }) {
  const holder = (name, at) => el("li", { class: agent && at === chain.length - 1 && "holder" }, badge(name));
  return el("ol", { class: "chain", "aria-label": "Delegation chain" },
    chain.map(holder), !agent && el("li", {}, muted("unassigned")),
  );
}

function taskCard(task) {
  const event = ({ at, status, note }) =>
    el("li", {}, muted(`${isoMinute(at)} · ${status}`), paragraph(shorten(note, 2000)));
  const cut = task.events > task.history.length && `, the last ${task.history.length} shown`;
  const latest = task.history.length > 1 && task.history.at(-1).note;
  return el("article", { class: "card task", "data-key": JSON.stringify([task.scope, task.task_id]) },
    spread(el("code", {}, task.task_id), task.channel_id && muted(`#${task.channel_id}`)),
    el("p", { class: "description" }, shorten(task.description, 600)),
    scopeBadge(task.scope),
    chainOf(task),
    latest && remark(shorten(latest, 240)),
    el("details", {},
      el("summary", {}, `History (${digits(task.events)}`, cut, ")"),
      el("ol", { class: "history" }, task.history.map(event)),
    ),
  );
}

function handoffEntry({ from, task_id: task, at, note, keys }) {
  return el("div", { class: "handoff" },
    paragraph(el("strong", {}, `From ${from}`), task && ` on ${task}`, at != null && muted(` ${isoMinute(at)}`)),
    note && paragraph(note),
    pairsTable(keys),
  );
}

const workingMemory = ({ keys, handoffs }, note) => [
  pairsTable(keys, note),
  handoffs.length > 0 && heading("Handoffs, newest first", handoffs.length),
  paged(handoffs, handoffEntry, { size: 5 }),
];

function agentCard({ agent_id: name, at, focus, tasks, memory }) {
  return el("article", { class: "card agent", "data-key": name },
    spread(el("strong", {}, name), at != null && muted(isoMinute(at))),
    el("p", { class: "focus" }, focus || muted("No focus set")),
    el("div", { class: "badges" },
      tasks.slice(0, 6).map((id) => badge(id)), tasks.length > 6 && muted(`+${tasks.length - 6}`),
    ),
    memory && el("details", {}, el("summary", {}, "Working memory"), workingMemory(memory)),
  );
}

function noTasks() {
  const example = commandLine("task start", ["migrate", "Move billing to Postgres"], { agent: "builder" });
  const about = paragraph("Tasks show here by state, with who handed them to whom, and each agent with its focus.");
  return emptyState("No tasks or agents yet", about, command("Start one", example));
}

function taskBoard({ tasks, agents }) {
  const place = ([status]) => (status === "active" ? 0 : status === "completed" ? 2 : 1);
  const columns = [...groupBy(tasks, (task) => task.status)].sort((a, b) => place(a) - place(b));
  const column = (state) =>
    el("section", { class: `column state-${place(state)}`, "aria-label": state[0], "data-key": state[0] },
      heading(shorten(state[0], 80), state[1].length), paged(state[1], taskCard, { first: TASKS_AT_FIRST }),
    );
  return [
    el("h2", {}, "Agents"),
    agents.length ? paged(agents, agentCard, { className: "tiles" }) : muted("None yet."),
    el("h2", {}, "Tasks"),
    tasks.length ? paged(columns, column, { size: 12, className: "tiles" }) : muted("None yet."),
  ];
}

class TasksView extends Board {
  node = el("div", { class: "sheet" });
  atFirst = TASKS_AT_FIRST;

  draw({ board, limit }) {
    if (!this.isNew(board)) return;
    const isEmpty = !board.tasks.length && !board.agents.length;
    redraw(this.node, isEmpty ? noTasks() : taskBoard(board), board.more && moreButton(limit));
  }
}
