"""The one tool table, shared by MCP, REST, the hooks and `Toolbox`."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.tools import dispatch
else:
    __getattr__ = lazy.members(__name__)
