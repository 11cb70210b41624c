"""What one caller may read and write. What has no scope is shared by all scopes."""

from typing import NamedTuple

from memkraft import limits
from memkraft.errors import InvalidInputError, quoted
from memkraft.markdown.names import fold

ALL = "*"


def _covers(scopes: tuple[str, ...], scope: str) -> bool:
    return ALL in scopes or (bool(scope.strip()) and fold(scope) in map(fold, scopes))


def described(scopes: tuple[str, ...]) -> str:
    return "in every scope" if ALL in scopes else "only in " + ", ".join(map(quoted, scopes))


class Rights(NamedTuple):
    """The defaults are those of a program or a person that has opened the folder."""

    read: tuple[str, ...] = (ALL,)
    write: tuple[str, ...] = (ALL,)
    shared: bool = True  # whether it may write what has no scope
    read_only: bool = False
    by_model: bool = False  # a tool call, which a folder's policy can keep from confirming

    @classmethod
    def of(cls, read_only: bool, read_scope: object, write_scope: object, write_shared: bool) -> "Rights":
        """A client may read what it writes. Given only scopes to read, it writes nowhere else."""
        read = limits.names("read scope", read_scope)
        write = limits.names("write scope", write_scope)
        if read_only and (write or write_shared):
            raise InvalidInputError("A read-only client cannot also be allowed to write; drop one of the two.")
        readable = tuple(dict.fromkeys(read + write)) if read else (ALL,)
        return cls(readable, tuple(write) or readable, write_shared or not (read or write), read_only)

    @property
    def reads_all(self) -> bool:
        return ALL in self.read

    @property
    def writes_all(self) -> bool:
        return ALL in self.write and self.shared and not self.read_only

    def may_read(self, scope: str | None) -> bool:
        return not scope or _covers(self.read, scope)

    def or_first(self, scope: str) -> str:
        """`scope` if it may be read, else the first one that may."""
        return scope if self.may_read(scope) else self.read[0]

    def may_write(self, scope: str | None) -> bool:
        return not self.read_only and (_covers(self.write, scope) if scope else self.shared)

    def check_write(self, scope: str | None, what: str, argument: str | None = None) -> None:
        """`what` names the thing to be written, and `argument` the one that gave its scope."""
        if self.may_write(scope):
            return
        if self.read_only:
            raise InvalidInputError("This client is read-only.", code="read_only")
        if scope:
            where = f"scope {quoted(scope)}" if argument or self.may_read(scope) else "its scope"
            message = f"{what}: this client cannot write {where}; it writes {described(self.write)}."
            raise InvalidInputError(message, code="write_scope", argument=argument)
        raise InvalidInputError(
            f"{what}: what has no scope is shared, and a confined client writes it only with --write-shared. "
            "Write in your own scope instead.",
            code="write_shared",
            argument=argument,
        )

    def check_person(self, action: str) -> None:
        """For what reaches across the whole folder, and is no agent's to decide."""
        if self.by_model or not (self.writes_all and self.reads_all):
            raise InvalidInputError(f"Only someone who may write the whole memory can {action}.", code="write_scope")

    def scopes_to_read(self, asked: object) -> tuple[str, ...]:
        """The folded scopes that a caller's `scope` argument stands for. None at all means every scope."""
        scopes = limits.names("scope", asked)
        if isinstance(asked, str) and "," in asked:  # a list, unless one scope has that name
            listed = limits.words("scope", asked)
            scopes = [*scopes, *filter(self.may_read, listed)] if self.may_read(asked) else listed
        if not scopes or ALL in map(fold, scopes):
            return () if self.reads_all else tuple(map(fold, self.read))
        for scope in scopes:
            if not self.may_read(scope):
                message = f"This client cannot read scope {quoted(scope)}; it reads {described(self.read)}."
                raise InvalidInputError(message, code="read_scope", argument="scope")
        return tuple(map(fold, scopes))


EVERYTHING = Rights()
