"""What one caller may read and write. What has no scope is shared by all scopes."""

from typing import NamedTuple

from memkraft import limits
from memkraft.errors import InvalidInputError, quoted

ALL = "*"
# The scopes of a read. None at all stands for every scope, and "*" is no file's scope.
EVERY_SCOPE: tuple[str, ...] = ()
SHARED_ONLY = (ALL,)


def described(scopes: tuple[str, ...]) -> str:
    return "in every scope" if ALL in scopes else "only in " + ", ".join(map(quoted, scopes))


class Rights(NamedTuple):
    """The defaults are those of a program or a person that has opened the folder."""

    read: tuple[str, ...] = (ALL,)
    write: tuple[str, ...] = (ALL,)
    shared: bool = True  # whether it may write what has no scope
    read_only: bool = False
    by_model: bool = False  # a tool call, which a folder's policy can keep from confirming
    home: str | None = None  # the scope that it is in: names resolve there first, and it changes no other
    is_sealed: bool = False  # it writes nothing shared, and reads only what is open to its home
    asker: str | None = None  # who is asking there, and so counts as present

    @classmethod
    def of(cls, read_only: bool, read_scope: object, write_scope: object, write_shared: bool) -> "Rights":
        """A client may read what it writes. Given only scopes to read, it writes nowhere else."""
        read = limits.names("read scope", read_scope)
        write = limits.names("write scope", write_scope)
        if read_only and (write or write_shared):
            raise InvalidInputError("A read-only client cannot also be allowed to write; drop one of the two.")
        readable = tuple(dict.fromkeys(read + write)) if read else (ALL,)
        return cls(readable, tuple(write) or readable, write_shared or not (read or write), read_only)

    def within(self, scope: str) -> "Rights":
        """These rights, sealed in one scope."""
        if self.is_sealed and scope != self.home:
            message = f"This handle is within {quoted(self.home)}; call within on the memory itself."
            raise InvalidInputError(message, code="read_scope", argument="scope")
        self.scopes_to_read(scope)
        return self._replace(home=scope, is_sealed=True)

    @property
    def reads_all(self) -> bool:
        return ALL in self.read and not self.is_sealed

    @property
    def writes_all(self) -> bool:
        return ALL in self.write and self.shared and not self.read_only and not self.home

    def allows(self, scope: str) -> bool:
        """Whether a scope lies within what the client was given to read."""
        return ALL in self.read or scope in self.read

    def may_read(self, scope: str | None) -> bool:
        """What else is open to a sealed caller changes over time, so only a gate knows that."""
        return not scope or (self.allows(scope) and (scope == self.home or not self.is_sealed))

    def or_first(self, scope: str) -> str:
        """`scope` if it may be read, else the first one that may."""
        return scope if self.may_read(scope) else self.read[0]

    def nearest(self, scope: str) -> str:
        """`scope` if the client may work there, else the first one in which it may."""
        allowed = self.read if self.read_only else self.write
        return scope if ALL in allowed or scope in allowed else allowed[0]

    @property
    def writable(self) -> tuple[str, ...]:
        """The scopes that it may write, as they are told to the caller."""
        return (self.home,) if self.home and self.may_write(self.home) else self.write

    def may_write(self, scope: str | None) -> bool:
        if self.read_only or not scope:
            return self.shared and not (self.read_only or self.is_sealed)
        return (ALL in self.write or scope in self.write) and self.home in (None, scope)

    def check_write(self, scope: str | None, what: str, argument: str | None = None) -> None:
        """`what` names the thing to be written, and `argument` the one that gave its scope."""
        if self.may_write(scope):
            return
        if self.read_only:
            raise InvalidInputError("This client is read-only.", code="read_only")
        if scope and not self.is_sealed and self._replace(home=None).may_write(scope) and self.may_read(scope):
            message = f"{what} belongs to scope {quoted(scope)}, and only a call that names that scope changes it."
            raise InvalidInputError(message, code="other_scope")
        if scope or self.is_sealed:
            where = f"scope {quoted(scope)}" if argument or self.may_read(scope) else "its scope"
            problem = f"this call cannot write {where if scope else 'what is shared'}"
            message = f"{what}: {problem}; it writes {described(self.writable)}."
            raise InvalidInputError(message, code="write_scope", argument=argument)
        raise InvalidInputError(
            f"{what}: what has no scope is shared, and a confined client writes it only with --write-shared. "
            "Write in your own scope instead.",
            code="write_shared",
            argument=argument,
        )

    def check_person(self, action: str) -> None:
        """Refuse what reaches across the whole folder, and is no agent's to decide."""
        if self.by_model or not (self.writes_all and self.reads_all):
            advice = "; leave out within, or --scope" if self.is_sealed else ""
            message = f"Only someone who may write the whole memory can {action}{advice}."
            raise InvalidInputError(message, code="write_scope")

    def scopes_to_read(self, asked: object) -> tuple[str, ...]:
        """The scopes that a caller's `scope` argument stands for. The gate holds a sealed caller to its place."""
        scopes = [limits.scope("scope", scope) for scope in limits.names("scope", asked)]
        if asked is None or ALL in scopes:
            return EVERY_SCOPE if ALL in self.read or self.is_sealed else self.read
        if barred := [scope for scope in scopes if not self.allows(scope)]:
            message = f"This client cannot read scope {quoted(barred[0])}; it reads {described(self.read)}."
            raise InvalidInputError(message, code="read_scope", argument="scope")
        return tuple(scopes) or SHARED_ONLY


EVERYTHING = Rights()
