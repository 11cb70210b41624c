"""The MCP tools as plain function calls."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypedDict

from memkraft.core import Rights
from memkraft.errors import quoted
from memkraft.memory import MemKraft, confined, workspace
from memkraft.tools import dispatch, table


class ToolResult(TypedDict):
    content: str
    is_error: bool


class Toolbox:
    """Schemas to send to a model, and `call` to run what it asks for. The options are those of `memkraft mcp`."""

    def __init__(
        self,
        memory: MemKraft,
        *,
        read_only: bool = False,
        read_scope: str | Sequence[str] | None = None,
        write_scope: str | Sequence[str] | None = None,
        write_shared: bool = False,
    ) -> None:
        self._memory = memory
        self._rights = workspace(confined(memory, Rights.of(read_only, read_scope, write_scope, write_shared))).rights

    def _described(self, schema_key: str) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, schema_key: deepcopy(tool.schema())}
            for tool in table.offered(self._rights)
        ]

    def openai_tools(self) -> list[dict[str, Any]]:
        """The `tools` of an OpenAI Chat Completions request."""
        return [{"type": "function", "function": function} for function in self._described("parameters")]

    def anthropic_tools(self) -> list[dict[str, Any]]:
        """The `tools` of an Anthropic Messages request."""
        return self._described("input_schema")

    def call(self, name: str, arguments: dict[str, Any] | str) -> ToolResult:
        """Run a tool with a dict or a string of JSON. It never raises: a refusal is text for the model to act on."""
        if not isinstance(name, str) or name not in table.TOOLS:
            offered = ", ".join(tool.name for tool in table.offered(self._rights))
            return {"content": f"There is no tool {quoted(name)}; use one of: {offered}.", "is_error": True}
        outcome = dispatch.run(name, arguments, lambda: self._memory, self._rights)
        return {"content": outcome.text, "is_error": outcome.error is not None}
