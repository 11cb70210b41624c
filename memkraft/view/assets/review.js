// The review view: what needs a person. The address names the card that the keys act on.

const GROUPS = {
  tentative: ["Tentative", "Withheld from recall until someone confirms them."],
  external: ["External", "Mail, web or tool text that nobody has confirmed. Agents only ever see it fenced, as data."],
  superseded: ["Superseded", "Replaced, and so left out of search."],
  tombstoned: ["Tombstoned", "Out of search and links. A restore brings the file back byte for byte."],
  decayed: ["Decayed", "Still found, but ranked lower."],
  damaged: ["Damaged", "Files that could not be read in full."],
};

function reviewCard(note) {
  const open = button(note.conversation ? note.label : note.id, () => openNote(note), { class: "link path" });
  return el("article", { class: "card", tabindex: -1, "data-id": note.id, "data-key": note.path },
    el("div", { class: "spread" }, open, noteBadges(note)),
    byline(note),
    // What is to be confirmed is shown whole.
    el("div", { class: !awaitsVerdict(note) && "clipped" }, noteText(note)),
    noteNotices(note),
    actionsFor(note),
  );
}

function reviewSection({ name, total, notes }, limit) {
  const [title, about] = GROUPS[name];
  return el("section", { "aria-label": title, "data-key": name },
    el("h2", {}, title, " ", muted(digits(total))),
    el("p", { class: "muted" }, about),
    el("ul", { class: "stack" }, notes.slice(0, limit).map((note) => el("li", {}, reviewCard(note)))),
    total > limit && moreButton(limit, `Show more (${digits(total - limit)} left)`),
  );
}

function reviewAdvice() {
  if (page.writes) return keyHints([["j", "next"], ["k", "previous"], ["u", "undo"]]);
  const where = page.folder ? "" : " on the machine that has the folder, with --dir";
  const snapshot = `This snapshot only reads. Run a command${where}, or get buttons with memkraft view --serve.`;
  return el("p", { class: "muted summary" }, source.isLive ? "Your token only reads." : snapshot);
}

const nothingToReview = () =>
  emptyState("Nothing needs a person",
    el("p", {}, "Tentative, superseded, external and tombstoned memories would be listed here."),
  );

class ReviewView extends Board {
  index = el("nav", { class: "finder", "aria-label": "Groups" });
  sheet = el("div", { class: "sheet review", onfocusin: ({ target }) => this.onFocus(target) });
  node = el("div", { class: "split" }, this.index, this.sheet);
  atFirst = 30;
  cards = [];
  place = 0; // of the outlined card among the cards

  draw({ board, limit }) {
    const isFirst = !this.cards.length;
    const isElsewhere = address.path && address.path !== this.current?.dataset.key;
    if (this.isNew(board, limit)) this.drawGroups(board.groups.filter(({ total }) => total), limit);
    const named = this.cards.find((card) => card.dataset.key === address.path);
    const successor = this.cards[this.place] ?? this.cards.at(-1);
    if (isFirst || isElsewhere) this.visit(named ?? successor);
    else if (this.current?.isConnected) this.outline(this.current);
    // After the person's own verdict the next card takes the place of the last. After anyone else's, none does.
    else if (isActing) this.visit(successor);
    else this.outline(null);
  }

  offered({ board }) {
    return board.groups.flatMap((group) => group.notes);
  }

  drawGroups(groups, limit) {
    const jump = ({ name, total }) => {
      const onclick = () => {
        const section = this.sheet.querySelector(`section[data-key=${name}]`);
        section.scrollIntoView();
        this.visit(section.querySelector("article"));
      };
      const label = [el("span", { class: "name" }, GROUPS[name][0]), muted(digits(total))];
      return button(label, onclick, { class: "choice", "data-key": name });
    };
    holdStill(this.sheet, () => {
      patch(this.index, groups.map(jump), reviewAdvice());
      patch(this.sheet, groups.length ? groups.map((group) => reviewSection(group, limit)) : nothingToReview());
    });
    this.cards = [...this.sheet.querySelectorAll("article")];
  }

  /** Make `card` the one that the keys act on. */
  outline(card) {
    this.current?.removeAttribute("aria-current");
    this.current = card && setAttributes(card, { "aria-current": true });
    if (card) this.place = this.cards.indexOf(card);
    remember({ path: card?.dataset.key });
  }

  visit(card) {
    this.outline(card);
    // The arrow keys go on walking the tabs while one of them has the keyboard.
    if (!document.activeElement.matches("[role=tab]")) card?.focus({ preventScroll: true });
    card?.scrollIntoView({ block: "nearest" });
  }

  onFocus(node) {
    this.outline(node.closest("article") ?? this.current);
  }

  onKey(key) {
    const step = { j: 1, k: -1 }[key];
    const pressed = buttonWith(this.current, key);
    if (step) this.visit(this.cards[clamp(this.place + (this.current ? step : 0), 0, this.cards.length - 1)]);
    // A key never acts on a card that is out of sight. It brings the card back instead.
    else if (pressed && !isOnScreen(this.current, this.sheet)) this.visit(this.current);
    else if (key === "u") undo();
    else pressed?.click();
  }
}
