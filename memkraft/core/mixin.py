"""What every mixin may rely on."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import date
from typing import Concatenate, ParamSpec, TypeVar

from memkraft import core
from memkraft.core.workspace import Workspace
from memkraft.results import Tier
from memkraft.text import times

Name = str | os.PathLike[str]
Names = str | Sequence[str] | None
Tiers = Tier | Sequence[Tier] | None
Time = str | date | None
LLM = Callable[[str], str] | str | Sequence[str] | None
P = ParamSpec("P")
T = TypeVar("T")


class Base:
    _space: Workspace

    def _write(self, work: Callable[Concatenate[core.Transaction, P], T], *args: P.args, **keywords: P.kwargs) -> T:
        return core.transaction.run(self._space, work, *args, **keywords)

    def _name(self, what: str, given: Name) -> str:
        return core.resolve.caller_name(self._space, given, what)

    def _when(self, what: str, given: Time) -> times.When | None:
        return times.argument(what, given, self._space.zone, self._space.clock())
