// The person's place: what they point at or read stays where it is, through a redraw, Back and a reload.

const PANES = ".panel, .sheet, .results";
const BLOCKS = "article, p, pre, tr, summary, h2, h3, .choice, .entry, .dated, .fact, .record";
// Holding "Show more" still would scroll past all that it shows.
const TARGETS = ".review article, .actions, button:not(.more), summary";
const CAN_HOVER = matchMedia("(hover: hover)");

const topOf = (node) => node.getBoundingClientRect().top;

/** On a narrow screen a pane is as long as its contents, and the whole tab scrolls. */
const scrollerOf = (pane) => (getComputedStyle(pane).overflowY === "auto" ? pane : pane.closest("[role=tabpanel]"));

/** Whether enough of a node in `pane` shows to tell which it is. */
function isOnScreen(node, pane) {
  const [box, view] = [node, scrollerOf(pane)].map((one) => one.getBoundingClientRect());
  return Math.min(box.bottom, view.bottom) - Math.max(box.top, view.top) >= Math.min(box.height, view.height) / 2;
}

function inSight(pane, selector) {
  const view = scrollerOf(pane).getBoundingClientRect();
  const shows = ({ top, bottom }) => bottom > view.top && top < view.bottom;
  const nodes = [...pane.querySelectorAll(selector)];
  return nodes.filter((node) => node.checkVisibility() && shows(node.getBoundingClientRect()));
}

/** What the pointer is on, innermost first. A finger may be above any of the buttons in sight. */
function underHand(pane) {
  if (isActing) return []; // the person expects their own action to move things
  if (!CAN_HOVER.matches) return inSight(pane, "article .actions");
  return [...pane.querySelectorAll(`:is(${TARGETS}):hover`)].reverse();
}

/** Blank room before and after a pane's contents, for a place that scrolling alone cannot keep. */
function leaveRoom(pane, before, after) {
  pane.style.setProperty("--room-before", `${before}px`);
  pane.style.setProperty("--room-after", `${after}px`);
}

/** Names a node without leaving its words in the browser's storage. */
const fingerprint = (text) => [...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) | 0, 0);

const itemOf = (node) => node.parentElement.closest("[data-key]");
const itemsAround = (node) => (itemOf(node) ? `${itemsAround(itemOf(node))} ${keyOf(itemOf(node))}` : "");
// A card that has gone to another group is another landmark, or the screen would follow it there.
const landmarkName = (node) => fingerprint(`${itemsAround(node)} ${identityOf(node)}`);
const listName = (list) => fingerprint(`${itemsAround(list)} ${list.className}`);
// A fold goes by all its words, or once those have changed by its title, in which a count may change too.
const FOLD_NAMES = [(fold) => fold.textContent, (fold) => fold.firstChild.textContent.replace(/[\d,]/g, "")].map(
  (wordsOf) => (fold) => fingerprint(`${itemOf(fold)?.dataset.key} ${wordsOf(fold)}`),
);

/** Describe what is unfolded and in sight by what it shows, so that it is found again wherever it has moved. */
function placeIn(pane) {
  const { scrollTop } = scrollerOf(pane);
  const all = (selector) => [...pane.querySelectorAll(selector)];
  return {
    lists: all("[data-paged]").map((list) => [listName(list), pagedLength(list)]),
    folds: all("details").map((fold) => ({ names: FOLD_NAMES.map((nameOf) => nameOf(fold)), open: fold.open })),
    scrollTop,
    landmarks: scrollTop > 0 ? inSight(pane, BLOCKS).map((node) => [landmarkName(node), topOf(node)]) : [],
  };
}

function unfold(pane, { lists, folds }) {
  const listsNow = groupBy(pane.querySelectorAll("[data-paged]"), listName);
  for (const [name, length] of lists) lengthen(listsNow.get(name)?.shift(), length);
  const [waiting, unclaimed] = [new Set(folds), new Set(pane.querySelectorAll("details"))];
  for (const [at, nameOf] of FOLD_NAMES.entries()) {
    const foldsNow = groupBy(unclaimed, nameOf);
    for (const fold of waiting) {
      const node = foldsNow.get(fold.names[at])?.shift();
      if (unclaimed.delete(node) && waiting.delete(fold)) node.open = fold.open;
    }
  }
}

/** Scroll back to the first landmark that another has moved with. One alone may be a look-alike, or cut and pasted. */
function scrollBack(pane, { landmarks }) {
  if (!landmarks.length) return;
  const blocks = groupBy([...pane.querySelectorAll(BLOCKS)].filter((node) => node.checkVisibility()), landmarkName);
  const drifts = landmarks.map(([name, top]) => blocks.get(name)?.map((node) => topOf(node) - top) ?? []);
  const alike = groupBy(drifts.flat(), Math.round);
  const support = (drift) => alike.get(Math.round(drift)).length;
  const likeliest = drifts.flatMap((own) => own.sort((a, b) => support(b) - support(a) || a * a - b * b).slice(0, 1));
  scrollerOf(pane).scrollBy(0, likeliest.find((drift) => support(drift) > 1) ?? likeliest[0] ?? 0);
}

/** Run `change`, and scroll so that what is under the hand has not moved, or else what is being read. */
function holdStill(pane, change) {
  const scroller = scrollerOf(pane);
  const focused = document.activeElement;
  const pointedAt = underHand(pane).map((node) => ({ node, top: topOf(node), name: identityOf(node) }));
  const place = placeIn(pane);
  change();
  unfold(pane, place);
  leaveRoom(pane, 0, 0);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  const kept = pointedAt.find(({ node, name }) => node.isConnected && identityOf(node) === name);
  if (!kept) return scrollBack(pane, place);
  const drift = () => topOf(kept.node) - kept.top;
  scroller.scrollBy(0, drift());
  if (kept.node.closest("article, .actions") && Math.abs(drift()) >= 1) {
    leaveRoom(pane, Math.max(-drift(), 0), drift() > 0 ? drift() + scroller.clientHeight : 0);
    scroller.scrollBy(0, drift());
  }
}

const redraw = (pane, ...children) => holdStill(pane, () => patch(pane, children));

function returnTo(pane, place) {
  unfold(pane, place);
  scrollerOf(pane).scrollTop = place.scrollTop;
  scrollBack(pane, place);
}
