"""Where links lead. They are stored as written and resolved when asked, so they are never stale."""

from memkraft import markdown
from memkraft.core import resolve
from memkraft.index.rows import NAMES, Key, Role, Row
from memkraft.markdown import names

# A file, or the key of a name that links point to and no file has.
Node = Row | str


class Links:
    def __init__(self, index: resolve.Lookup) -> None:
        self._index = index
        self._fits: dict[str, list[Row]] = {}

    def fits(self, key: str) -> list[Row]:
        """The files that a link's key fits equally well."""
        if key not in self._fits:
            ranked = resolve.ranked(self._index, key)
            # A key is folded, so an exact spelling of it says nothing.
            self._fits[key] = resolve.best([(max(rank, resolve.PATH), row) for rank, row in ranked])
        return self._fits[key]

    def target(self, key: str, source: str) -> Row | None:
        if key.startswith(markdown.scanner.BY_PATH):
            return self._by_path(key[1:], source)
        rows = self.fits(key)
        return rows[0] if len(rows) == 1 else resolve.nearest(rows, source)

    def _by_path(self, key: str, source: str) -> Row | None:
        """A markdown link names a file, never a title or an alias. A bare path may also be the end of one."""
        path = names.fold(markdown.scanner.beside(key, source))
        if exact := [row for row in self.fits(f"/{path}") if names.link_key(row.path) == path]:
            return exact[0]
        rows = [] if key.startswith("/") else self.fits(key)
        return resolve.nearest([row for row in rows if f"/{names.link_key(row.path)}".endswith(f"/{key}")], source)

    def written(self, text: str, source: str) -> Row | None:
        """Where the link `[[text]]` in the file `source` leads."""
        return self.target(names.link_key(markdown.scanner.anchored(text, source)), source)

    def node(self, name: str) -> Node:
        return resolve.one(self._index, name) or names.link_key(name)

    def outgoing(self, row: Row) -> list[tuple[str, Node]]:
        """Each link's spelling and where it leads."""
        return self.resolved(row.path, self._index.keys_of(row, Role.LINK, Role.FILE_LINK))

    def resolved(self, source: str, keys: list[Key]) -> list[tuple[str, Node]]:
        """A markdown link counts only if it leads to a note that no wikilink names, and goes by that note's path."""
        wikilinks = [key for key in keys if not key.folded.startswith(markdown.scanner.BY_PATH)]
        found = [(key.spelled, self.target(key.folded, source) or key.folded) for key in wikilinks]
        files = [self.target(key.folded, source) for key in keys if key.folded.startswith(markdown.scanner.BY_PATH)]
        named = {node for _, node in found}
        return found + [(row.path[:-3], row) for row in dict.fromkeys(files) if row and row not in named]

    def incoming(self, node: Node) -> list[Row]:
        if isinstance(node, str):
            return sorted({row for _, _, row in self._index.keyed([node], Role.LINK)}, key=lambda row: row.path)
        parts = names.link_key(node.path).split("/")
        keys = {"/".join(parts[at:]) for at in range(len(parts))} | {"/" + "/".join(parts)}
        found = self._index.keyed({markdown.scanner.BY_PATH + key for key in keys}, Role.FILE_LINK)
        keys |= {names.link_key(key.folded) for key in self._index.keys_of(node, *NAMES)}
        found += self._index.keyed(keys | {parts[-1].replace("-", " ")}, Role.LINK)
        return sorted({row for _, key, row in found if self.target(key, row.path) == node}, key=lambda row: row.path)
