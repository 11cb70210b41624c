"""A folder's write rules, from `.memkraft/policy.json`. A folder without that file has none."""

import json
import re
from typing import Any, NamedTuple

from memkraft.errors import DamagedFileError, PolicyError, quoted
from memkraft.store.folder import Folder, read_object

PATH = ".memkraft/policy.json"
TEMPLATE: dict[str, Any] = {
    "require_tags": True,
    "tag_prefixes": ["project:", "kind:", "topic:", "user:"],
    "kinds": ["decision", "fact", "preference", "lesson", "procedure", "change", "observation"],
    "content_pattern": r"^\[[a-z][a-z-]*\] \S",
    "content_example": "[decision] Deploys go out on Tuesdays.",
    "max_chars": 8000,
    "max_tags": 16,
}
_STATEMENT = "One short statement."
# Arguments that a size error names as they are spelled in the call, so that its example can replace them.
_FIELDS = ("scope", "source", "evidence", "entity", "key", "value")


class Labelled(NamedTuple):
    """The parts of a memory or note that tag, kind and label rules apply to."""

    text: str
    tags: list[str]
    kind: str | None


class Policy(NamedTuple):
    require_tags: bool = False
    tag_prefixes: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    content_pattern: str = ""
    content_example: str = ""
    max_chars: int = 0
    max_tags: int = 0
    confirm: str = "anyone"  # or "person": no tool confirms

    def check_size(self, what: str, size: int) -> None:
        if self.max_chars and size > self.max_chars:
            # The text itself is not echoed: it has not been redacted yet.
            example = {what: "shorter"} if what in _FIELDS else self._example(Labelled("", [], None), None)
            raise PolicyError(
                f"Policy rule size.max_chars: {what} has {size:,} characters and this folder allows "
                f"{self.max_chars:,}; shorten it or split it into several writes.",
                code="size.max_chars",
                example=dict(example),
            )

    def apply(self, given: Labelled, scope: str | None) -> tuple[Labelled, list[str]]:
        """`given` with what a machine can fix fixed, and a line on each fix. The rest is refused."""
        tags = [self._fixed_tag(tag, scope) for tag in given.tags]
        kind = given.kind and _spelling(given.kind.strip(), self.kinds)
        fixed = Labelled(self._fixed_label(given.text), list(dict.fromkeys(tags)), kind)
        if broken := self._broken(fixed):
            example = self._example(fixed, scope)
            shown = ", ".join(f"{key}={quoted(value)}" for key, value in example.items())
            raise PolicyError(
                f"Policy rule {broken[0]}: {broken[1]}. For example: {shown}", code=broken[0], example=example
            )
        pairs = [("tag", *pair) for pair in zip(given.tags, tags, strict=True)]
        pairs += [("kind", given.kind or "", kind or ""), ("label", _label(given.text), _label(fixed.text))]
        return fixed, [f"{what} {old!r} became {new!r}" for what, old, new in pairs if old != new]

    def conforming(self, text: str, label: str, tags: list[str], scope: str | None) -> tuple[str, list[str]]:
        """The text and tags, with the `[label]` and the tag that the rules ask for and their author could not give."""
        if not self._content_fits(text):
            text = f"[{label}] {text}"
        return text, self._passing_tags([], scope) if self.require_tags and not tags else tags

    def _fixed_tag(self, tag: str, scope: str | None) -> str:
        if not self.tag_prefixes:
            return tag
        tag = re.sub(r"\s*:\s*", ":", tag.lower(), count=1)
        if ":" in tag or tag.startswith(self.tag_prefixes):
            return tag
        meant = {"kind:": tag in map(str.lower, self.kinds), "project:": tag == (scope or "").lower()}
        fitting = [prefix for prefix in self.tag_prefixes if meant.get(prefix) or len(self.tag_prefixes) == 1]
        return fitting[0] + tag if len(fitting) == 1 else tag

    def _fixed_label(self, text: str) -> str:
        if not (label := _label(text)) or self._content_fits(text):
            return text
        before, _, rest = text.partition(label)
        options = (f"{before}[{word.strip()[1:-1].strip()}] {rest}" for word in (label, label.lower()))
        return next(filter(self._content_fits, options), text)

    def _size_fits(self, text: str) -> bool:
        return not self.max_chars or len(text) <= self.max_chars

    def _content_fits(self, text: str) -> bool:
        return bool(re.search(self.content_pattern, text.lstrip()))

    def _tag_rule(self, tag: str) -> tuple[str, str] | None:
        if self.tag_prefixes and (not tag.startswith(self.tag_prefixes) or tag in self.tag_prefixes):
            return ("tags.prefix", f"the tag {quoted(tag)} must be one of {', '.join(self.tag_prefixes)} and a value")
        return self._kind_rule(tag[5:].strip()) if tag.lower().startswith("kind:") else None

    def _kind_rule(self, kind: str | None) -> tuple[str, str] | None:
        if self.kinds and kind is not None and _spelling(kind, self.kinds) not in self.kinds:
            return "kind.allowed", f"the kind {quoted(kind)} is not one of {', '.join(self.kinds)}"
        return None

    def _broken(self, given: Labelled) -> tuple[str, str] | None:
        if self.require_tags and not given.tags:
            return "tags.required", "at least one tag is required"
        if self.max_tags and len(given.tags) > self.max_tags:
            return "size.max_tags", f"{len(given.tags)} tags are more than the {self.max_tags} allowed"
        if broken := next(filter(None, [*map(self._tag_rule, given.tags), self._kind_rule(given.kind)]), None):
            return broken
        if not self._content_fits(given.text):
            return "content.pattern", f"the text must match {self.content_pattern}"
        return None

    def _example(self, given: Labelled, scope: str | None) -> dict[str, object]:
        """The caller's own write, changed as little as it takes to pass. Without `text` if none is known to."""
        kind = _closest(given.kind or "", self.kinds) if self._kind_rule(given.kind) else given.kind
        tags = self._passing_tags(given.tags, scope)
        labels = [kind, *(tag[5:] for tag in tags if tag.startswith("kind:")), "fact", *self.kinds]
        text = self._passing_text(given.text.strip(), [label.lower() for label in labels if label])
        return {**({"text": text} if text else {}), "tags": tags, **({"kind": kind} if kind else {})}

    def _passing_tags(self, tags: list[str], scope: str | None) -> list[str]:
        # A subject is the likeliest meaning of a bare word; a kind or a person is the least likely.
        prefixes = sorted(self.tag_prefixes, key=lambda prefix: (prefix != "topic:", prefix in ("kind:", "user:")))
        kinds = [f"kind:{kind.lower()}" for kind in self.kinds]

        def first(options: list[str]) -> str:
            return next((tag for tag in options if tag and not self._tag_rule(tag) and self._size_fits(tag)), "")

        def mended(tag: str) -> str:
            if tag.lower().startswith("kind:") and kinds:
                return first([tag, _closest(tag.lower(), tuple(kinds))])
            return first([tag, *(prefix + tag.rpartition(":")[2] for prefix in prefixes)])

        kept = list(dict.fromkeys(filter(None, map(mended, tags))))[: self.max_tags or None]
        if kept or not self.require_tags:
            return kept
        words = [(scope or "general").lower(), "general"]
        return [first([prefix + word for word in words for prefix in self.tag_prefixes or ("",)] + kinds)]

    def _passing_text(self, text: str, labels: list[str]) -> str | None:
        bare = text.removeprefix(_label(text)).strip()
        own = [text, *(f"[{label}] {bare}" for label in labels)]
        shortened = [option[: self.max_chars].rstrip() for option in own] if self.max_chars else []
        options = [*own, *shortened] if bare else []
        options += [self.content_example, _STATEMENT, f"[fact] {_STATEMENT}"]
        fitting = filter(self._content_fits, filter(self._size_fits, map(str.strip, options)))
        return next(filter(None, fitting), None)


def _closest(word: str, allowed: tuple[str, ...]) -> str:
    from difflib import get_close_matches

    return get_close_matches(word[:100], allowed, n=1, cutoff=0)[0]


def _label(text: str) -> str:
    """The label that opens a text, with the white space after it."""
    match = re.match(r"\s*+(\[[^\]\n]{1,40}\]\s*+)", text)
    return match[1] if match else ""


def _spelling(word: str, allowed: tuple[str, ...]) -> str:
    return next((other for other in allowed if other.lower() == word.lower()), word)


def load(folder: Folder) -> Policy:
    """A policy that cannot be understood refuses every write, rather than allowing them all."""
    try:
        settings = read_object(folder, PATH)
        if settings is None and folder.exists(PATH):
            raise DamagedFileError(f"{PATH}:1: is not a regular file; replace it with one.")
        return _policy(settings or {})
    except DamagedFileError as error:
        raise DamagedFileError(f"{error} Writes are refused until then.", code="policy.invalid") from None


def _policy(settings: dict[str, Any]) -> Policy:
    defaults = Policy()._asdict()
    settings = {key: value for key, value in settings.items() if not key.startswith("$")}  # as `$schema`, for editors
    if isinstance(settings.get("confirm"), str):
        settings["confirm"] = settings["confirm"].strip().lower()
    for key, value in settings.items():
        if key not in defaults:
            raise DamagedFileError(f"{PATH}:1: unknown rule {quoted(key)}; use {', '.join(defaults)}.")
        if isinstance(value, list) and all(isinstance(item, str) and item for item in value):
            value = settings[key] = tuple(map(str.lower, value) if key == "tag_prefixes" else value)
        if type(value) is not type(defaults[key]) or (isinstance(value, int) and value < 0):
            raise DamagedFileError(
                f"{PATH}:1: {key} cannot be {quoted(value)}; write it like {json.dumps(TEMPLATE.get(key, 'person'))}."
            )
    if settings.get("confirm", "anyone") not in ("anyone", "person"):
        raise DamagedFileError(f'{PATH}:1: confirm cannot be {quoted(settings["confirm"])}; use "anyone" or "person".')
    try:
        re.compile(settings.get("content_pattern", ""))
    except (re.error, RecursionError, OverflowError) as error:
        raise DamagedFileError(f"{PATH}:1: content_pattern is no regular expression ({error}); mend it.") from None
    return Policy(**settings)
