// Where answers come from: the server of a live page, or the data of a snapshot.

const ANSWERS_KEPT = 30;
const PATIENCE = 90_000; // longer than a write may wait for the folder's lock

class LiveSource {
  isLive = true;
  kept = new Map();
  changes = 0; // of the folder, as far as the page has seen

  /** An answer is kept until `expire`. If it is then found unchanged, it is still the same object. */
  ask(question, given = {}) {
    const url = `${page.api}${question}?${new URLSearchParams(tidyAddress(given))}`;
    const entry = this.kept.get(url) ?? {};
    this.kept.delete(url);
    this.kept.set(url, entry);
    if (this.kept.size > ANSWERS_KEPT) this.kept.delete(this.kept.keys().next().value);
    return (entry.pending ??= this.fetchAnswer(url, entry, question));
  }

  /** A search may call the person's embedding model, so it is asked again only once the folder has changed. */
  expire() {
    for (const entry of this.kept.values()) {
      if (entry.searchedAt !== this.changes) entry.pending = null;
    }
  }

  async fetchAnswer(url, entry, question) {
    const { changes } = this;
    const response = await this.send(url, { headers: entry.tag ? { "If-None-Match": entry.tag } : {} });
    if (question === "search") entry.searchedAt = changes;
    if (response.status === 304) return entry.answer;
    const answer = await response.json();
    connect(answer);
    resolvePlaces(answer, answer.notes);
    if (question === "overview") Object.assign(answer, arranged(answer));
    if (entry.tag && question !== "search") this.changes++;
    Object.assign(entry, { answer, tag: response.headers.get("ETag") });
    return answer;
  }

  /** Returns the steps that undo these, and the library's warnings. */
  async act(steps) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(steps) };
    this.changes++;
    return (await this.send(`${page.api}act`, request)).json();
  }

  async send(url, request) {
    const headers = { ...request.headers, ...(page.account && { "MemKraft-Token-Id": page.account.tokenId }) };
    const options = { ...request, headers, referrerPolicy: "same-origin", signal: AbortSignal.timeout(PATIENCE) };
    const response = await fetch(url, options).catch((cause) => {
      throw new Error("The server does not answer. Is it still running?", { cause });
    });
    if (response.ok || response.status === 304) return response;
    if (response.status === 401) this.reloadOnce();
    const refusal = await response.json().catch(() => ({}));
    const error = new Error(refusal.error?.message ?? `The server answered ${response.status}.`);
    throw Object.assign(error, { rule: refusal.error?.rule });
  }

  /** A reload shows the sign-in form, or whoever is signed in now. Several questions are refused together. */
  reloadOnce() {
    if (!this.isReloading) location.reload();
    this.isReloading = true;
  }
}

/** The notes to draw and to list. Of a part of the folder, nobody knows which are the best connected. */
function arranged({ notes: all, total, isWhole }) {
  const notes = isWhole ? forGraph(all).sort(byProminence) : forGraph(all);
  const order = isWhole ? "best connected" : "last changed, core first,";
  return { notes, order, results: notes.map((note) => ({ note })), total: isWhole ? notes.length : total };
}

const source = page.api ? new LiveSource() : new SnapshotSource(page);

/** A view of one answer, which lists `atFirst` entries until the address asks for more. */
class Board {
  isNew = watcher();

  async load({ view, show, project }) {
    const limit = numberIn(show, this.atFirst, Infinity);
    const board = await source.ask(view, { limit, project });
    return { board, limit, offered: board.notes };
  }
}
