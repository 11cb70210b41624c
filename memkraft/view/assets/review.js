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
  return el("article", { class: "card", tabindex: -1, "data-id": note.id, "data-key": note.path },
    spread(noteLink(note, note.conversation ? note.label : note.id, "path"), noteBadges(note)),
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
    remark(about),
    el("ul", { class: "stack" }, notes.slice(0, limit).map((note) => el("li", {}, reviewCard(note)))),
    total > limit && moreButton(limit, `Show more (${digits(total - limit)} left)`),
  );
}

function reviewAdvice() {
  if (page.writes) return keyHints([["j", "next"], ["k", "previous"], ["u", "undo"]]);
  const where = page.folder ? "" : " on the machine that has the folder, with --dir";
  const snapshot = `This snapshot only reads. Run a command${where}, or get buttons with memkraft view.`;
  return el("p", { class: "muted summary" }, source.isLive ? "Your token only reads." : snapshot);
}

class ReviewView extends Board {
  index = el("nav", { class: "finder", "aria-label": "Groups" });
  onfocusin = ({ target }) => this.outline(target.closest("article") ?? this.current);
  sheet = el("div", { class: "sheet review", onfocusin: this.onfocusin });
  node = el("div", { class: "split" }, this.index, this.sheet);
  atFirst = 30;
  cards = [];
  heirs = []; // the cards that were on screen after the outlined one, and then those before it, nearest first

  draw({ board, limit }) {
    if (this.isNew(board, limit)) this.drawGroups(board.groups.filter(({ total }) => total), limit);
    const isElsewhere = address.path && address.path !== this.current?.dataset.key;
    const named = isElsewhere && this.cards.find((card) => card.dataset.key === address.path);
    if (named) this.visit(named);
    else if (this.current?.isConnected) this.outline(this.current);
    // After the person's own verdict the next card takes the place of the last. After anyone else's, none does.
    else if (isActing) this.visit(this.heir());
    else if (isArriving() && !address.path) this.visit(this.cards[0]);
    else this.outline(null);
  }

  heir() {
    return this.heirs.find((card) => card.isConnected);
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
    const empty = emptyState("Nothing needs a person", paragraph("Tentative and replaced memories would show here."));
    holdStill(this.sheet, () => {
      patch(this.index, groups.map(jump), reviewAdvice());
      patch(this.sheet, groups.length ? groups.map((group) => reviewSection(group, limit)) : empty);
    });
    this.cards = [...this.sheet.querySelectorAll("article")];
  }

  /** Make `card` the one that the keys act on. */
  outline(card) {
    const at = this.cards.indexOf(card);
    // A card that arrives while a verdict is under way has not been seen.
    if (card && !(isActing && card === this.current)) {
      this.heirs = [...this.cards.slice(at + 1), ...this.cards.slice(0, at).reverse()];
    }
    this.current?.removeAttribute("aria-current");
    this.current = card && setAttributes(card, { "aria-current": true });
    remember({ path: card?.dataset.key });
  }

  visit(card) {
    this.outline(card);
    // The arrow keys go on walking the tabs while one of them has the keyboard.
    if (!document.activeElement.matches("[role=tab]")) card?.focus({ preventScroll: true });
    card?.scrollIntoView({ block: "nearest" });
  }

  onKey(key) {
    const step = { j: 1, k: -1 }[key];
    const pressed = buttonWith(this.current, key);
    if (step && !this.current) this.visit(this.heir() ?? this.cards[0]);
    else if (step) this.visit(this.cards[this.cards.indexOf(this.current) + step] ?? this.current);
    // A key never acts on a card that is out of sight. It brings the card back instead.
    else if (pressed && !isOnScreen(this.current, this.sheet)) this.visit(this.current);
    else if (key === "u") undo();
    else pressed?.click();
  }
}
