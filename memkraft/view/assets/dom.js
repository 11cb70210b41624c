// Building elements. Stored text only ever becomes a text node: the page never makes an element from a string.

const byId = (id) => document.getElementById(id);
const SVG = byId("logo").namespaceURI;

/** Without the control and direction-override characters that would let text disguise its neighbours. */
const printable = (text) => text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

/** Replace the children of `node`. Lists are flattened; null, undefined, false and "" are skipped. */
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : printable(String(child)));
  }
  return node;
}

/** Handlers are looked up when an event comes, so that `patch` can give a node that it keeps the newer ones. */
function listen(node, type, handler) {
  node.handlers = { ...node.handlers, [type]: handler };
  node.addEventListener(type, callHandler);
}

const callHandler = (event) => event.currentTarget.handlers?.[event.type]?.(event);

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) listen(node, name.slice(2), value);
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  return node;
}

const el = (tag, attributes = {}, ...children) =>
  fill(setAttributes(document.createElement(tag), attributes), children);
const svg = (tag, attributes = {}, ...children) =>
  fill(setAttributes(document.createElementNS(SVG, tag), attributes), children);
const button = (label, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, label);
const badge = (text, kind = "") => el("span", { class: `badge ${kind}` }, text);
const muted = (...children) => el("span", { class: "muted" }, children);
const paragraph = (...children) => el("p", {}, children);
const remark = (...children) => el("p", { class: "muted" }, children);
const notice = (...children) => el("p", { class: "notice" }, children);
const spread = (...children) => el("div", { class: "spread" }, children);
const buttonRow = (...buttons) => el("div", { class: "actions" }, buttons);
const region = (title, ...children) => el("section", { "aria-label": title, "data-key": title }, children);
const heading = (title, count) => el("h3", {}, title, count != null && [" ", muted(digits(count))]);
const emptyState = (title, ...children) => el("div", { class: "empty" }, el("h2", {}, title), children);

/** A menu of `values`, each once. `labels` has the words for those that are not shown as they are. */
function chooser(title, values, chosen, choose, labels = new Map()) {
  const option = (value) => el("option", { value, "data-key": value }, labels.get(value) ?? value);
  const onchange = ({ target }) => choose(target.value);
  const menu = el("select", { "aria-label": title, autocomplete: "off", onchange }, [...new Set(values)].map(option));
  menu.value = chosen;
  return el("label", { class: "chooser", "data-key": title }, muted(title), menu);
}

const keyHints = (hints) =>
  el("p", { class: "muted keys" }, hints.map(([key, use]) => el("span", {}, el("kbd", {}, key), use)));

const digits = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

function shorten(text, length) {
  const characters = [...text.slice(0, 2 * length + 1)];
  return characters.length > length ? `${characters.slice(0, length - 1).join("").trimEnd()}…` : text;
}

const { groupBy } = Map;

/** A list that is drawn a page at a time, so that its length costs nothing. `first` is the size of the first page. */
function paged(items, draw, { size = 50, first = size, className = "" } = {}) {
  const pageOf = (from, to) => {
    const onclick = ({ currentTarget }) => {
      const following = pageOf(to, to + size);
      const hadFocus = currentTarget === document.activeElement;
      currentTarget.parentElement.replaceWith(...following);
      if (hadFocus) following[0].querySelector("button, summary")?.focus();
    };
    const listed = items.slice(from, to).map((item) => el("li", {}, draw(item)));
    if (to >= items.length) return listed;
    return [...listed, el("li", { class: "more" }, button(`Show more (${digits(items.length - to)} left)`, onclick))];
  };
  return el("ul", { class: className, "data-paged": "" }, pageOf(0, first));
}

const pagedLength = (list) => list.querySelectorAll(":scope > :not(.more)").length;

/** Show more of a paged list, until it has `length` items or all. */
function lengthen(list, length) {
  const more = () => list?.querySelector(":scope > .more > button");
  while (more() && pagedLength(list) < length) more().click();
}

/** Returns a test of whether its arguments differ from those of the call before: whether to draw again. */
function watcher() {
  let last = null;
  return (...values) => {
    const differs = !last || values.some((value, at) => value !== last[at]);
    last = values;
    return differs;
  };
}
