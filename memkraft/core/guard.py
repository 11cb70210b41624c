"""What every write passes first: the limits, the folder's policy, and redaction of secrets."""

import json
from typing import Any

from memkraft import limits
from memkraft.core import policy, scope_map
from memkraft.core.workspace import Workspace
from memkraft.text import secrets


def _secrets_in(text: str) -> set[tuple[str, str]]:
    return {(kind, text[start:end]) for start, end, kind in secrets.find(text)}


def _meant(fields: dict[str, Any], key: str) -> str:
    """What a field is called. In {"name": "password", "value": ...}, the value is called by the name."""
    name = fields.get("name")
    return name if key == "value" and isinstance(name, str) and " " not in name else key


def refuse_secret(what: str, name: str) -> None:
    """Refuse a name that holds a secret. Redacting it would change what it names."""
    if found := secrets.find(name, "id"):
        raise limits.refusal(what, f"looks like a secret ({found[0][2]}); choose another name.", code="secret")


class Guard:
    """One write's worth of checks. It collects what it changed, for the caller to report."""

    def __init__(self, space: Workspace) -> None:
        self._redacts = space.store.config.redact
        self._policy = space.policy
        self._space = space
        self._redacted: list[str] = []
        self._reported = 0
        self.fixes: list[str] = []
        self.scopes: set[str] = set()  # that the write has named

    def redacted(self) -> list[str]:
        """The kinds of secret removed so far, for a result that reports them."""
        self._reported = len(self._redacted)
        return [*self._redacted]

    def unreported(self) -> list[str]:
        return self._redacted[self._reported :]

    def _clean(self, text: str, key: str = "") -> str:
        if not self._redacts:
            return text
        cleaned, kinds = secrets.redact(text, key)
        if not kinds and key and secrets.is_secret_pair(key, text):
            cleaned, kinds = "[REDACTED:password]", ["password"]
        self._redacted += [kind for kind in dict.fromkeys(kinds) if kind not in self._redacted]
        return cleaned

    def text(
        self, what: str, value: object, limit: int = limits.VALUE_CHARS, *, blank: bool = False, key: str = ""
    ) -> str:
        text = limits.text(what, value, limit, blank=blank)
        self._policy.check_size(what, len(text))
        return self._clean(text, key)

    def body(self, what: str, value: object, limit: int = limits.NOTE_CHARS, *, blank: bool = False) -> str:
        """Text that goes into a note unescaped."""
        text = self.text(what, value, limit, blank=blank)
        if "\0" in text:
            raise limits.refusal(what, "holds a NUL character, which no text file can; remove it.")
        return text

    def talk(self, text: str) -> str:
        """What was said is redacted, and never refused: nobody could say it again in another form."""
        return self._clean(text)

    def stretch(self, what: str, before: str, old: str, after: str, value: object) -> str:
        """Text that replaces `old` in a note. What stands around it may be what makes it a secret."""
        text = self.body(what, value, blank=True)
        lead = before.rpartition("\n")[2]
        if (joined := self._clean(lead + text)).startswith(lead):
            text = joined[len(lead) :]
        self.check_joined(what, before, old, text, after)
        return text

    def check_joined(self, what: str, before: str, old: str, new: str, after: str) -> None:
        if self._redacts and (added := _secrets_in(before + new + after) - _secrets_in(before + old + after)):
            raise limits.refusal(what, f"would complete a secret ({min(added)[0]}); leave that out.", code="secret")

    def optional(self, what: str, value: object, limit: int = limits.VALUE_CHARS) -> str | None:
        return None if value is None else self.text(what, value, limit, blank=True) or None

    def name(self, what: str, value: object) -> str:
        """An id or name that holds no secret."""
        name = limits.name(what, value)
        self._policy.check_size(what, len(name))
        if self._redacts:
            refuse_secret(what, name)
        return name

    def optional_name(self, what: str, value: object) -> str | None:
        return None if value is None or value == "" else self.name(what, value)

    def scope(self, value: object) -> str | None:
        """The one scope to write in, by its present name. None, from "*", is shared by all.

        With no `value` it is the caller's home, and so is all that a sealed caller would share.
        """
        rights = self._space.rights
        if value is None and not rights.home:
            raise limits.refusal("scope", "is required; pass a project's or chat's name, or '*' to share it with all.")
        scope = limits.scope("scope", self.name("scope", rights.home if value is None else value))
        scope = rights.home if rights.home and rights.is_sealed and scope == "*" else scope
        self.scopes.add(scope := scope_map.followed(self._space, scope))
        return None if scope == "*" else scope

    def place(self, what: str, value: object) -> str:
        return self.name(what, limits.place(what, value))

    def channel(self, value: object) -> str:
        """A channel's id by its present name. It is a scope too."""
        return scope_map.followed(self._space, self.place("channel_id", value))

    def optional_scope(self, value: object) -> str | None:
        """As `scope`, for what is shared unless the call or the caller has a scope."""
        return None if value is None and not self._space.rights.home else self.scope(value)

    def json(self, what: str, value: object) -> Any:
        copy = limits.json_value(what, value)
        if self._policy.max_chars:
            self._policy.check_size(what, len(json.dumps(copy, ensure_ascii=False)))
        return self._clean_json(copy, "")

    def _clean_json(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {self._clean(name): self._clean_json(part, _meant(value, name)) for name, part in value.items()}
        if isinstance(value, list):
            return [self._clean_json(part, key) for part in value]
        if isinstance(value, int) and self._redacts and secrets.is_secret_pair(key, value):
            return self._clean(str(value), key)
        return self._clean(value, key) if isinstance(value, str) else value

    def words(self, what: str, value: object) -> list[str]:
        """Tags or keywords."""
        words = [self.text(what, word).lstrip("#") for word in limits.words(what, value)]
        return list(dict.fromkeys(filter(None, words)))

    def labelled(self, text: str, tags: list[str], kind: str | None, scope: str | None) -> policy.Labelled:
        fixed, self.fixes = self._policy.apply(policy.Labelled(text, tags, kind), scope)
        return fixed
