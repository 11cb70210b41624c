// The person's place: what they point at or read stays where it is, through a redraw, Back and a reload.

const PANES = ".panel, .sheet, .results";
const BLOCKS = "article, p, pre, tr, summary, h2, h3, .choice, .entry, .dated, .fact, .record";
// Holding "Show more" still would scroll past all that it shows.
const TARGETS = ".review article, .actions, button:not(.more), summary";
const MOST_LANDMARKS = 20;
const CAN_HOVER = matchMedia("(hover: hover)");

const topOf = (node) => node.getBoundingClientRect().top;

/** On a narrow screen a pane is as long as its contents, and the whole tab scrolls. */
const scrollerOf = (pane) => (getComputedStyle(pane).overflowY === "auto" ? pane : pane.closest("[role=tabpanel]"));

/** Whether enough of a node in `pane` shows to tell which it is. */
function isOnScreen(node, pane) {
  const [box, view] = [node, scrollerOf(pane)].map((one) => one.getBoundingClientRect());
  return Math.min(box.bottom, view.bottom) - Math.max(box.top, view.top) >= Math.min(box.height, view.height) / 2;
}

/** The first of the `selector`'s nodes that begin in sight. */
function inSight(pane, selector) {
  const { top, bottom } = scrollerOf(pane).getBoundingClientRect();
  const begins = (node) => node.checkVisibility() && topOf(node) >= top && topOf(node) < bottom;
  return [...pane.querySelectorAll(selector)].filter(begins).slice(0, MOST_LANDMARKS);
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

/** Run `change`, and scroll so that what is under the hand has not moved, or else what is being read. */
function holdStill(pane, change) {
  const scroller = scrollerOf(pane);
  const focused = document.activeElement;
  const pointedAt = underHand(pane);
  const reading = scroller.scrollTop > 0 ? inSight(pane, BLOCKS) : [];
  const landmarks = [...pointedAt, ...reading].map((node) => ({ node, top: topOf(node), name: identityOf(node) }));
  change();
  leaveRoom(pane, 0, 0);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  const kept = landmarks.find(({ node, name }) => node.isConnected && identityOf(node) === name);
  if (!kept) return;
  const drift = () => topOf(kept.node) - kept.top;
  const scrollBack = () => scroller.scrollBy(0, drift());
  scrollBack();
  const isAimedAt = pointedAt.includes(kept.node) && kept.node.closest("article, .actions");
  if (isAimedAt && Math.abs(drift()) >= 1) {
    leaveRoom(pane, Math.max(-drift(), 0), drift() > 0 ? drift() + scroller.clientHeight : 0);
    scrollBack();
  }
}

const redraw = (pane, ...children) => holdStill(pane, () => patch(pane, children));

/** Tells a block from its neighbours without leaving its words in the browser's storage. */
const fingerprint = (node) => [...node.textContent].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) | 0, 0);

function placeIn(pane) {
  const { scrollTop } = scrollerOf(pane);
  return {
    lengths: [...pane.querySelectorAll("[data-paged]")].map(pagedLength),
    opened: [...pane.querySelectorAll("details")].map((details) => details.open),
    scrollTop,
    landmarks: scrollTop > 0 ? inSight(pane, BLOCKS).map((node) => [fingerprint(node), topOf(node)]) : [],
  };
}

function returnTo(pane, { lengths, opened, scrollTop, landmarks }) {
  pane.querySelectorAll("[data-paged]").forEach((list, at) => lengthen(list, lengths[at]));
  pane.querySelectorAll("details").forEach((details, at) => (details.open = opened[at] ?? details.open));
  const scroller = scrollerOf(pane);
  scroller.scrollTop = scrollTop;
  // The text may have changed meanwhile. Of several blocks with the same words, the nearest is meant.
  const blocks = groupBy(pane.querySelectorAll(BLOCKS), fingerprint);
  const [words, top] = landmarks.find(([print]) => blocks.has(print)) ?? [];
  const drifts = blocks.get(words)?.map((node) => topOf(node) - top) ?? [0];
  scroller.scrollBy(0, drifts.sort((a, b) => Math.abs(a) - Math.abs(b))[0]);
}

/** Keep the place in each pane of a tab's `panel`, for one entry of the browser's history. */
function savePlaces(entry, panel) {
  const places = [...panel.querySelectorAll(PANES)].map(placeIn);
  stored("sessionStorage", `memkraft-place-${entry}`, JSON.stringify(places));
}

function restorePlaces(entry, panel) {
  const places = JSON.parse(stored("sessionStorage", `memkraft-place-${entry}`)) ?? [];
  panel.querySelectorAll(PANES).forEach((pane, at) => places[at] && returnTo(pane, places[at]));
}
