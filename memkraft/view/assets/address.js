// What is on screen is always named after the "#": `#graph/Billing.md?focus=Billing.md&hops=2`.
// Every change of view is a change of `address`, so Back, reload and a copied link need no code of their own.

// Browsers stop recording changes of address that come too fast, as they do from a slider.
const ADDRESS_PAUSE = 200;

let address = {};
let historyEntry = null; // a name for this step of the browser's history, under which the scroll positions are kept
let unwritten = null;
let lastWritten = -Infinity;

/** Unlike decodeURIComponent, this takes a broken escape without throwing. */
const unescaped = (text) => new URLSearchParams(`text=${text.replace(/[+&]/g, encodeURIComponent)}`).get("text");

function readAddress() {
  const [, view, path, query] = /^#?([^/?]*)\/?([^?]*)\??(.*)/s.exec(location.hash);
  address = tidyAddress({ ...Object.fromEntries(new URLSearchParams(query)), view, path: unescaped(path) });
  historyEntry = history.state?.entry ?? newEntry();
}

const newEntry = () => Math.random().toString(36).slice(2);

const tidyAddress = (parts) => Object.fromEntries(Object.entries(parts).filter(([, value]) => value));

function spellAddress({ view = "", path, ...rest }) {
  const query = String(new URLSearchParams(rest));
  const file = path ? `/${encodeURIComponent(path.toWellFormed?.() ?? path).replaceAll("%2F", "/")}` : "";
  return `#${view}${file}${query && `?${query}`}`;
}

function writeAddress(method) {
  clearTimeout(unwritten);
  unwritten = null;
  const isSame = spellAddress(address) === location.hash;
  if (isSame && history.state?.entry === historyEntry) return;
  if (!isSame && method === "pushState") historyEntry = newEntry();
  lastWritten = performance.now();
  try {
    history[method]({ entry: historyEntry }, "", spellAddress(address));
  } catch {
    // A sandboxed frame has no history of its own; everything else works there.
  }
}

/** Note in the address what a view has already drawn. `hurried` changes may be written a little later. */
function remember(changes, { hurried = true } = {}) {
  address = tidyAddress({ ...address, ...changes });
  if (!hurried || performance.now() - lastWritten > ADDRESS_PAUSE) writeAddress("replaceState");
  else unwritten ??= setTimeout(() => writeAddress("replaceState"), ADDRESS_PAUSE);
}

/** Show another address. Unless it replaces the present one, the Back button undoes it. */
function go(next, { replace = false } = {}) {
  if (!replace) writeAddress("replaceState");
  address = tidyAddress(next);
  writeAddress(replace ? "replaceState" : "pushState");
  return render();
}

/** A whole number from the address, which anyone may have typed. */
const numberIn = (text, usual, most) => clamp(Math.trunc(Number(text)) || usual, 1, most);

const showTwice = (shown) => go({ ...address, show: String(2 * shown) }, { replace: true });
const moreButton = (shown, label = "Show more") => button(label, () => showTwice(shown), { class: "more" });
