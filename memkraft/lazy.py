"""The one way to put off an import. Start-up is most of a hook's or a one-off search's time.

A package sets `__getattr__ = lazy.members(__name__)`, and lists its modules under `TYPE_CHECKING`. After
`from memkraft import facts`, the module `facts.sheets` then loads when it is first used.
"""

import sys
from collections.abc import Callable


def members(package: str, **homes: str) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` gives, for a class that it exports, the module that defines it."""

    def load(name: str) -> object:
        module = homes.get(name, f"{package}.{name}")
        try:
            __import__(module)
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
            raise AttributeError(f"module {package!r} has no attribute {name!r}") from None
        return getattr(sys.modules[module], name) if name in homes else sys.modules[module]

    return load
