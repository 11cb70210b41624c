// A search box over a list of choices. Arrow keys walk the list, and Enter in the box takes the first choice.

const MOST_LISTED = 1000;
const TYPING_PAUSE = 120;

/** A guess has none of the query's words, so it is not counted as found. */
function tally({ results, total }, query) {
  const guesses = results.filter((result) => result.guess).length;
  const listed = results.length - guesses;
  if (!query.trim()) return `${digits(total ?? listed)} in all`;
  return [
    `${digits(total ?? listed)} found`,
    total > listed && `, ${digits(listed)} listed`,
    guesses > 0 && `, and ${digits(guesses)} ${guesses === 1 ? "guess" : "guesses"}`,
  ];
}

class Finder {
  isNewList = watcher();

  /** `search(text)` must lead to a call of `show`. Without one, the text goes into the address. */
  constructor({ label, draw, choose, search = (q) => go({ ...address, q }, { replace: true }) }) {
    Object.assign(this, { draw, choose, search });
    const oninput = () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.submit(), source.isLive ? TYPING_PAUSE : 0);
    };
    this.box = el("input", { type: "search", placeholder: label, "aria-label": label, oninput });
    this.summary = el("p", { class: "muted summary", role: "status" });
    this.results = el("div", { class: "results" });
    const onkeydown = (event) => this.onKey(event);
    this.node = el("div", { class: "finder", onkeydown }, this.box, this.summary, this.results);
  }

  submit() {
    clearTimeout(this.typing);
    this.typing = null;
    return this.search(this.box.value);
  }

  choices() {
    return [...this.results.querySelectorAll(".choice")];
  }

  /** `found` is `{results, total}`, the answer to the query `q`. The result at `path` is marked as chosen. */
  show(found, { q = "", path }) {
    this.path = path;
    if (!this.typing && this.box.value !== q) this.box.value = q;
    if (this.isNewList(found)) {
      fill(this.summary, tally(found, q));
      if (q !== this.query) fill(this.results);
      redraw(this.results, paged(found.results, (result) => this.choice(result, q), { size: 100 }));
      this.query = q;
    }
    for (const choice of this.choices()) setAttributes(choice, { "aria-current": choice.dataset.key === path });
  }

  choice(result, query) {
    const { path } = result.note;
    // Tab passes over the list, which may be long; the arrow keys enter it.
    const attributes = { class: "choice", tabindex: -1, "data-key": path, "aria-current": path === this.path };
    return button(this.draw(result, query), () => this.choose(result.note, result.at), attributes);
  }

  async onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const inBox = event.target === this.box;
    // Enter and the arrows belong to the input method while Korean is typed.
    if (event.isComposing || !(step || (inBox && event.key === "Enter"))) return;
    event.preventDefault();
    if (inBox) await this.submit();
    const stops = [this.box, ...this.choices()];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else stops[1]?.click();
  }
}
