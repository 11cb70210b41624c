"""Bearer tokens. `tokens.json` keeps only their hashes, and is read again whenever it changes."""

import hashlib
import secrets
import time
from typing import Any, NamedTuple

from memkraft import limits
from memkraft.errors import DamagedFileError, InvalidInputError, NotFoundError, quoted
from memkraft.gateway.home import Home, bank_id
from memkraft.gateway.web import TOKEN_PREFIX, hidden
from memkraft.markdown import names
from memkraft.text import times

PATH = "tokens.json"
_NAME_CHARS = 200


class Token(NamedTuple):
    id: str
    identity: str
    team: str | None
    read_only: bool
    created: str
    revoked: str | None
    sha256: str
    person: bool = False  # on the page, it confirms where the policy lets only a person

    @property
    def banks(self) -> dict[str, str]:
        """The only banks it reaches, by the word that a client says."""
        owners = {"personal": self.identity, "team": self.team}
        return {kind: bank_id(kind, owner) for kind, owner in owners.items() if owner}

    def public(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "sha256"} | {"banks": self.banks}


def hashed(secret: str) -> str:
    # 256 random bits need no salt or stretching, and the time to look up a hash tells nothing of the token.
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


def _now() -> str:
    return times.stamp(time.time_ns() // 1000)


def _parse(stored: dict[str, Any]) -> dict[str, tuple[int, Token]]:
    try:
        held = [Token(**record) for record in (stored["tokens"] if stored else [])]
        if all(map(_well_formed, held)):
            return {token.sha256: (number, token) for number, token in enumerate(held)}
    except (KeyError, TypeError):
        pass
    raise DamagedFileError(f"{PATH}:1: is not a list of tokens as MemKraft writes it; restore it from a backup.")


def _well_formed(token: Token) -> bool:
    texts = (token.id, token.identity, token.team or "", token.created, token.revoked or "", token.sha256)
    has_flags = type(token.read_only) is type(token.person) is bool
    return has_flags and all(isinstance(text, str) for text in texts) and bool(token.identity)


def every(home: Home) -> list[Token]:
    """Oldest first, revoked ones included."""
    return [token for _, token in home.load(PATH, _parse).values()]


def find(home: Home, sha256: str) -> tuple[int, Token] | None:
    """The live token with this hash, and its lasting place in the file."""
    found = home.load(PATH, _parse).get(sha256)
    return found if found and not found[1].revoked else None


def _owner(what: str, value: str) -> str:
    name = names.tidy(limits.text(what, value, _NAME_CHARS))
    if not name.isprintable() or hidden(name) != name:
        raise InvalidInputError(f"{what} cannot be {hidden(quoted(value))}; use a plain name, such as a login.")
    return name


def _save(home: Home, tokens: list[Token]) -> None:
    home.save(PATH, {"tokens": [token._asdict() for token in tokens]})


def issue(
    home: Home, identity: str, team: str | None = None, *, read_only: bool = False, person: bool = False
) -> tuple[str, Token]:
    """A new token and its record. Banks that are named for the first time are created."""
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    who, group = _owner("The identity", identity), None if team is None else _owner("The team", team)
    token = Token("t-" + secrets.token_hex(4), who, group, read_only, _now(), None, hashed(secret), person)
    with home.lock:
        held = every(home)
        # A bank that live tokens have lost must be restored, not replaced by an empty one.
        existing = home.bank_ids()
        in_use = {bank for other in held for bank in other.banks.values() if bank in existing or not other.revoked}
        for bank in set(token.banks.values()) - in_use:
            home.create_bank(bank)
        _save(home, [*held, token])
    return secret, token


def revoke(home: Home, which: str) -> list[Token]:
    """Revoke the token with this id or secret, or else every token of this identity."""
    with home.lock:
        held = every(home)
        meant = [token for token in held if token.id == which or token.sha256 == hashed(which)]
        meant = meant or [token for token in held if token.identity == names.tidy(which)]
        if not meant:
            raise NotFoundError(f"No token has the id or identity {hidden(quoted(which))}; see them with --list.")
        ended = {token: token._replace(revoked=token.revoked or _now()) for token in meant}
        _save(home, [ended.get(token, token) for token in held])
    return list(ended.values())
