"""Anthropic's memory tool, `memory_20250818`, on one subfolder of a memory."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from typing import Any, get_args

from memkraft import MemKraft, MemKraftError
from memkraft.core import Rights
from memkraft.integrations._common import in_writer_thread, missing_framework
from memkraft.integrations._files import ROOT, Files, Parts, parts_of, shown
from memkraft.memory import confined

try:
    from anthropic.lib.tools import BetaAbstractMemoryTool, BetaAsyncBuiltinFunctionTool, ToolError
    from anthropic.types import beta
    from pydantic import ValidationError
except ImportError as error:
    raise missing_framework("anthropic") from error

__all__ = ["AsyncMemoryTool", "MemoryTool"]

_COMMANDS = {
    get_args(model.model_fields["command"].annotation)[0]: model
    for model in get_args(get_args(beta.BetaMemoryTool20250818Command)[0])
}


def _numbered(lines: list[str], first: int, last: int) -> str:
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines[first - 1 : last], first))


def _size(count: int) -> str:
    return f"{count}B" if count < 1024 else f"{count / 1024:.1f}K"


class MemoryTool(BetaAbstractMemoryTool):
    """For `tool_runner`, or for your own loop through `call`. The model's `/memories` is `folder`."""

    def __init__(
        self,
        memory: MemKraft,
        *,
        folder: str = "memory-tool",
        scope: str | None = None,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        # A policy that lets only a person confirm holds here as it does for our own tools.
        self._memory = confined(memory, Rights(by_model=True))
        self._files = Files(self._memory, folder, scope)

    def call(self, input: object) -> str:
        """Run the `input` of a `tool_use` block. A refusal is a `ToolError`, worded for the model."""
        name = input.get("command") if isinstance(input, dict) else None
        if not isinstance(name, str) or name not in _COMMANDS:
            raise ToolError(f"The input must be an object whose command is one of: {', '.join(_COMMANDS)}.")
        try:
            return str(self.execute(_COMMANDS[name].model_validate(input, strict=True)))
        except ValidationError as error:
            problems = "; ".join(
                f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors() if problem["loc"]
            )
            raise ToolError(f"Invalid input for {name}. {problems}") from error
        except MemKraftError as error:
            raise ToolError(str(error)) from error

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        parts = parts_of(command.path)
        text = self._files.read(parts)
        if text is None:
            return self._directory(parts)
        lines = text.split("\n")
        wanted = command.view_range or [1, -1]
        first, last = max(wanted[0], 1), len(lines) if wanted[-1] == -1 else wanted[-1]
        if len(wanted) != 2 or first > min(last, len(lines)):
            raise ToolError(f"Invalid view_range {wanted}. Give [first, last] within [1, {len(lines)}].")
        return f"Here's the content of {command.path} with line numbers:\n{_numbered(lines, first, last)}"

    def _directory(self, parts: Parts) -> str:
        files = self._files.below(parts)
        if parts and not files:
            raise ToolError(f"The path {shown(parts)} does not exist. View {ROOT} to see the files.")
        sizes, depth = defaultdict(int, {parts: 0}), len(parts)
        for file, note in files.items():
            try:
                size = os.stat(note).st_size
            except FileNotFoundError:  # deleted since it was listed
                continue
            for entry in {parts, file[: depth + 1], file[: depth + 2]}:
                sizes[entry] += size
        listed = "\n".join(
            f"{_size(size)}\t{shown(entry)}{'' if entry in files or entry == parts else '/'}"
            for entry, size in sorted(sizes.items())
        )
        return f"Here're the files and directories up to 2 levels deep in {shown(parts)}:\n{listed}"

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        parts = parts_of(command.path)
        with self._memory.batch():
            self._files.check_free(parts)
            self._files.write(parts, command.file_text)
        return f"File created successfully at: {command.path}"

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        # `note_edit` would also match in the frontmatter, which the model neither sees nor may change.
        parts, old = parts_of(command.path), command.old_str
        with self._memory.batch():
            text = self._files.to_edit(parts)
            start = text.find(old)
            if start < 0:
                raise ToolError(f"No replacement was performed: old_str did not appear verbatim in {command.path}.")
            line = text.count("\n", 0, start) + 1
            if (second := text.find(old, start + 1)) >= 0:
                other = text.count("\n", 0, second) + 1
                raise ToolError(
                    f"No replacement was performed: old_str is on lines {line} and {other}. Make it unique."
                )
            self._files.write(parts, text.replace(old, command.new_str, 1))
            lines = self._files.to_edit(parts).split("\n")  # as redacted
        snippet = _numbered(lines, max(line - 2, 1), line + command.new_str.count("\n") + 2)
        return f"The memory file has been edited. These lines are around the change:\n{snippet}"

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        parts = parts_of(command.path)
        with self._memory.batch():
            text = self._files.to_edit(parts)
            lines = text.removesuffix("\n").split("\n") if text else []
            if not 0 <= command.insert_line <= len(lines):
                raise ToolError(f"Invalid insert_line {command.insert_line}. Give one within [0, {len(lines)}].")
            lines.insert(command.insert_line, command.insert_text.removesuffix("\n"))
            self._files.write(parts, "\n".join(lines) + "\n")
        return f"The file {command.path} has been edited."

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        with self._memory.batch():
            self._files.delete(parts_of(command.path))
        return f"Successfully deleted {command.path}"

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        with self._memory.batch():
            self._files.move(parts_of(command.old_path), parts_of(command.new_path))
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    def clear_all_memory(self) -> str:
        with self._memory.batch():
            for file in self._files.below(()):
                self._files.delete(file)
        return "All memory cleared"


class AsyncMemoryTool(BetaAsyncBuiltinFunctionTool):
    """The same tool for `AsyncAnthropic`. The options are those of `MemoryTool`."""

    def __init__(self, memory: MemKraft, **options: Any) -> None:
        self._memory = memory
        self._tool = MemoryTool(memory, **options)

    def to_dict(self) -> beta.BetaMemoryTool20250818Param:
        return self._tool.to_dict()

    async def call(self, input: object) -> str:
        if isinstance(input, dict) and input.get("command") == "view":
            return await asyncio.to_thread(self._tool.call, input)
        return await in_writer_thread(self._memory, self._tool.call, input)
