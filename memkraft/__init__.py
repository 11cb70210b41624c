"""Memory for AI agents, kept as a folder of markdown."""

from memkraft import lazy
from memkraft.errors import (
    DamagedFileError,
    ExternalCommandError,
    InvalidInputError,
    MemKraftError,
    MemKraftWarning,
    NotFoundError,
    PolicyError,
    StorageError,
)

__version__ = "0.4.0"
__all__ = [
    "DamagedFileError",
    "ExternalCommandError",
    "InvalidInputError",
    "MemKraft",
    "MemKraftError",
    "MemKraftWarning",
    "NotFoundError",
    "PolicyError",
    "StorageError",
]

# The class loads on first use, so that hooks and the MCP handshake start fast.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft import memory as memory
    from memkraft.memory import MemKraft
else:
    __getattr__ = lazy.members(__name__, MemKraft="memkraft.memory")
