"""One request's caller. Every route reaches a bank through `Caller.opened`, and every tool through `Caller.run`."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from memkraft.core.rights import Rights
from memkraft.errors import MemKraftError
from memkraft.gateway import audit
from memkraft.gateway.home import KINDS, Home
from memkraft.gateway.lanes import Lanes
from memkraft.gateway.tokens import Token
from memkraft.gateway.web import log
from memkraft.memory import MemKraft, confined
from memkraft.tools import dispatch
from memkraft.tools.table import TOOLS, Refusal

BANK_ARGUMENT = {"bank": {"type": "string", "enum": list(KINDS)}}


class Caller:
    """It starts as a stranger. The other attributes are what the audit log will say of the call."""

    def __init__(self, home: Home, lanes: Lanes, via: str) -> None:
        self.home, self._lanes, self._via = home, lanes, via
        self.token: Token | None = None
        self.bank: str | None = None
        self.operation: str | None = None

    def rights(self) -> Rights:
        return Rights(read_only=not self.token or self.token.read_only)

    def choose(self, kind: object) -> None:
        """Turn the client's word for a bank into one of its token's own, or none."""
        self.bank = self.token.banks.get(kind) if self.token and isinstance(kind, str) else None

    def check_bank(self) -> tuple[Token, str]:
        if not (self.token and self.bank):
            message = 'This token has no team; use the bank "personal", or ask for a token with a team.'
            raise Refusal("bank.no_team", message, {"bank": KINDS[0]})
        return self.token, self.bank

    @contextmanager
    def opened(self, *, writes: bool = False) -> Iterator[MemKraft]:
        """The chosen bank, once it is this request's turn there."""
        token, bank = self.check_bank()
        if writes and token.read_only:
            raise Refusal("read_only", "This token is read-only; ask for one that may write.")
        if writes:
            audit.append(self.home)  # nothing is written that could not be logged
        with self._lanes.of(bank, writes=writes).turn():
            # An agent can sign in to the page as a browser does, so only the token says who is a person.
            yield confined(self.home.bank(bank).as_author(token.identity), Rights(by_model=not token.person))

    def run(self, tool: str, arguments: dict[str, object]) -> dispatch.Outcome:
        """Call a tool and log the call."""

        def open_bank(bank: str = KINDS[0]) -> MemKraft:
            self.choose(bank)
            return stack.enter_context(self.opened(writes=bool(TOOLS[tool].writes)))

        self.operation = tool
        self.choose(arguments.get("bank") or KINDS[0])
        with ExitStack() as stack:
            outcome = dispatch.run(tool, arguments, open_bank, self.rights(), BANK_ARGUMENT)
        self.record(outcome.error, stored=outcome.created)
        return outcome

    def record(self, error: MemKraftError | None = None, *, stored: bool = False) -> None:
        outcome = audit.ACCEPTED if not error else audit.REFUSED if dispatch.is_callers_fault(error) else audit.FAILED
        if error and outcome == audit.FAILED:
            # A bug's own message may quote a memory, so only its place is logged.
            place = traceback.format_tb(error.__cause__.__traceback__) if error.__cause__ else []
            log(f"{self.operation or 'A request'} failed: {error}\n{''.join(place)}".rstrip())
        who, token_id = (self.token.identity, self.token.id) if self.token else (None, None)
        rule = error.code if error else None
        entry = audit.Entry(who, token_id, self.bank, self._via, self.operation, outcome, rule, stored)
        try:
            audit.append(self.home, entry)
        except OSError as failure:  # the call itself is done, and its caller must learn how it went
            log(f"{audit.PATH} cannot be written: {failure.strerror}")
