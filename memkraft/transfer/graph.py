"""The knowledge graph of the MCP reference memory server: entities become notes, and relations links."""

from dataclasses import dataclass, field
from typing import Any

from memkraft.errors import InvalidInputError, quoted
from memkraft.markdown import frontmatter, names, structure
from memkraft.markdown.document import Document
from memkraft.transfer.items import Plan, PlannedFile

_FOLDER = "entities/"


@dataclass
class _Entity:
    source: str
    stem: str
    type: str = ""
    observations: list[str] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)


class Graph:
    """An entity that only a relation names gets a note too, so that no link is lost or broken."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._entities: dict[str, _Entity] = {}
        self._stems: set[str] = set()

    def add_entity(self, source: str, record: dict[str, Any]) -> None:
        guard, observations = self._plan.guard, record.get("observations") or []
        if not isinstance(observations, list):
            raise InvalidInputError(f"observations cannot be {quoted(observations)}; make it a list of texts.")
        kind = guard.optional("entityType", record.get("entityType"))
        entity = self._entity(source, guard.name("name", record.get("name")))
        entity.type = entity.type or kind or ""
        for observation in observations:
            with self._plan.reading(source):
                if text := guard.body("An observation", observation, blank=True).strip():
                    entity.observations.append(_bullet(text))

    def add_relation(self, source: str, record: dict[str, Any]) -> None:
        start, end, verb = (self._plan.guard.name(key, record.get(key)) for key in ("from", "to", "relationType"))
        holder, stem = self._entity(source, start), self._entity(source, end).stem
        label = names.tidy(end).translate(str.maketrans("[]|`", "()/'"))
        holder.relations.append(_bullet(f"{names.tidy(verb)} [[{stem if stem == label else f'{stem}|{label}'}]]"))

    def _entity(self, source: str, name: str) -> _Entity:
        if name not in self._entities:
            stem = names.tidy(name)
            # To the server, Apple and apple are two entities; to most file systems they would be one file.
            if "/" in stem or names.note_path(stem) != (f"{stem}.md", True) or names.fold(stem) in self._stems:
                stem = f"{names.slug(stem) or 'x'}--{names.digest(name)}"
            self._stems.add(names.fold(stem))
            self._entities[name] = _Entity(source, stem)
        return self._entities[name]

    def finish(self) -> None:
        for name, entity in self._entities.items():
            path, title = f"{_FOLDER}{entity.stem}.md", names.tidy(name)
            properties = {"title": title if title != entity.stem else "", "type": entity.type}
            head = Document(frontmatter.block({k: v for k, v in properties.items() if v}) + f"# {title}\n\n")
            with self._plan.reading(entity.source):
                bullets = tuple(dict.fromkeys(entity.observations + entity.relations))
                self._plan.add(PlannedFile(entity.source, path, self._plan.note(head, path), bullets))


def _bullet(text: str) -> str:
    bullet = "- " + "\n  ".join(text.splitlines()) + "\n"
    # A code fence left open would hide the links below it.
    is_open = not structure.mask_fences(bullet + "x").endswith("x")
    return bullet.replace("```", "\\```").replace("~~~", "\\~~~") if is_open else bullet
