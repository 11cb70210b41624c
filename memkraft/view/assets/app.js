// The tabs, the shortcuts, and the loop that keeps the screen true to the address and to the folder.
// A view has a `node`, `load(address)`, which asks for what it shows, and `draw`, which gets what that returned.
// `load` also lists what its buttons are bound to (`offered`), and says if the address's file is missing (`isGone`).

const VIEWS = new Map([
  ["graph", { title: "Graph", Kind: GraphView }],
  ["facts", { title: "Facts", Kind: FactsView }],
  ["tasks", { title: "Tasks", Kind: TasksView }],
  ["review", { title: "Review", Kind: ReviewView, urgent: true }],
  ["recent", { title: "Recent", Kind: RecentView }],
]);
if (source.isLive) VIEWS.set("project", { title: "Projects", Kind: ProjectView });
const POLL_PAUSE = 1500;
let current = null;
let latest = null;
let drawnEntry = null; // the step of the history that is on screen
let isAway = false; // whether its file has gone, and the place in it is kept for its return

const isArriving = () => drawnEntry !== historyEntry;

function switchTo(view) {
  const leaving = current?.panel.contains(document.activeElement) || current?.tab === document.activeElement;
  current = view;
  for (const other of VIEWS.values()) {
    other.panel.hidden = other !== view;
    setAttributes(other.tab, { "aria-selected": String(other === view), tabindex: other === view ? 0 : -1 });
  }
  if (!view.built) fill(view.panel, (view.built = new view.Kind()).node);
  if (leaving) view.tab.focus();
}

function drawSummary(summary) {
  drawHeader(summary);
  for (const [name, { tab, title, urgent }] of VIEWS) {
    const count = summary.counts[name];
    patch(tab, title, count > 0 && badge(digits(count), urgent && "warn"));
  }
}

/** Of several that overlap, only the last draws, and each resolves once that one has. */
function render() {
  const mine = (latest = loadAndDraw(() => latest === mine).then(() => latest === mine || latest));
  return mine;
}

async function loadAndDraw(isLatest) {
  if (!VIEWS.has(address.view)) address = { view: "graph" };
  const view = VIEWS.get(address.view);
  if (isArriving()) {
    savePlace();
    drawnEntry = null;
  }
  if (view !== current) switchTo(view);
  let summary, loaded;
  try {
    [summary, loaded] = await Promise.all([source.ask("summary"), view.built.load(address)]);
  } catch (error) {
    return tellTrouble(error.message);
  }
  if (!isLatest()) return;
  remember(loaded.settled, { hurried: false });
  drawSummary(summary);
  const isHeld = !isArriving() && pullsButtonsAway(loaded.offered ?? []);
  tellTrouble(isHeld && "What is under the pointer has changed. Move off its buttons to see how.");
  if (isHeld) return;
  const hasLeft = loaded.isGone && !isAway && !isArriving();
  const isBack = isAway && !loaded.isGone;
  if (hasLeft) savePlace();
  isAway = Boolean(loaded.isGone);
  // An editor or git takes a file away for a moment, so it has until the next poll to return.
  if (hasLeft && !isActing) return;
  view.built.draw(loaded);
  if (isArriving() || isBack) restorePlace();
  drawnEntry = historyEntry;
}

/** Keep the place in each pane of the tab, for this step of the browser's history. */
function savePlace() {
  if (!drawnEntry || isAway) return;
  const places = [...current.panel.querySelectorAll(PANES)].map(placeIn);
  stored("sessionStorage", `memkraft-place-${drawnEntry}`, JSON.stringify(places));
}

function restorePlace() {
  const places = JSON.parse(stored("sessionStorage", `memkraft-place-${historyEntry}`)) ?? [];
  current.panel.querySelectorAll(PANES).forEach((pane, at) => places[at] && returnTo(pane, places[at]));
}

function refresh() {
  source.expire();
  return render();
}

/** A slow folder is asked less often. Nothing moves under a dialog, and a hidden page asks nothing. */
async function poll() {
  const start = performance.now();
  if (!document.hidden && !document.querySelector("dialog[open]")) await refresh().catch(reportError);
  setTimeout(poll, Math.max(POLL_PAUSE, Math.min(5 * (performance.now() - start), 10_000)));
}

/** A tab opens where it was left. */
function openTab(name) {
  current.left = address;
  go(VIEWS.get(name).left ?? { view: name });
}

function setUpTabs() {
  const names = [...VIEWS.keys()];
  for (const [at, [name, view]] of [...VIEWS].entries()) {
    const onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!step || event.altKey) return;
      openTab(names.at((at + step) % names.length));
      current.tab.focus();
    };
    const attributes = { role: "tab", id: `tab-${name}`, "aria-controls": `panel-${name}`, onkeydown };
    view.tab = button(view.title, () => openTab(name), { ...attributes, "aria-keyshortcuts": at + 1 });
    view.panel = el("div", { role: "tabpanel", id: `panel-${name}`, "aria-labelledby": `tab-${name}` });
  }
  fill(byId("tabs"), [...VIEWS.values()].map((view) => view.tab));
  fill(byId("panels"), [...VIEWS.values()].map((view) => view.panel));
}

function startSearch() {
  if (!current.panel.querySelector("[type=search]")) openTab("graph");
  const box = current.panel.querySelector("[type=search]");
  box.focus();
  box.select();
}

function onShortcut(event) {
  if (event.key === "Escape" && event.target.type === "search" && !event.target.value) event.target.blur();
  const key = !event.target.closest("dialog") && shortcut(event);
  if (key) noteLetter(event);
  if (!key || event.defaultPrevented || (event.repeat && !/^[jk]$|^Page/.test(key))) return;
  const name = [...VIEWS.keys()][Number(key) - 1];
  if (name) openTab(name);
  else if (key === "/") startSearch();
  else if (key === "u" && address.view !== "review") unlessTyping(undo);
  else current.built.onKey?.(key, event);
  // The key has opened a box, and must not be typed into it.
  if (document.activeElement.matches("input:not([type=range])")) event.preventDefault();
}

function followAddress() {
  readAddress();
  return render();
}

setUpTheme();
setUpTabs();
if (page.account) setUpAccount(page.account);
addEventListener("popstate", followAddress);
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("pagehide", savePlace);
document.body.addEventListener("keydown", onShortcut);
followAddress().then(() => {
  const { reader } = current.built;
  if (!NARROW_SCREEN.matches && document.activeElement === document.body) reader?.node.focus({ preventScroll: true });
  if (source.isLive) setTimeout(poll, POLL_PAUSE);
});
