"""Bytes to text and back, keeping the encoding, the BOM and the line ends."""

import codecs
from typing import NamedTuple

from memkraft import markdown
from memkraft.errors import DamagedFileError

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Problem(NamedTuple):
    """Something wrong at one line of a file."""

    line: int
    code: str
    message: str


class Document(NamedTuple):
    """A decoded file. `raw` has the line ends as saved; edits splice into it."""

    raw: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def newline(self) -> str:
        at = self.raw.find("\n")
        if at < 0:
            return "\r" if "\r" in self.raw else "\n"
        return "\r\n" if self.raw[at - 1 : at] == "\r" else "\n"

    @property
    def text(self) -> str:
        """The content with `\\n` line ends, for parsers."""
        if "\r" not in self.raw:
            return self.raw
        return self.raw.replace("\r\n" if "\n" in self.raw else "\r", "\n")

    def lines(self) -> list[str]:
        """The lines with their own ends, numbered as in `text`."""
        end = self.newline[-1]
        *whole, last = self.raw.split(end)
        return [line + end for line in whole] + ([last] if last else [])

    def native(self, text: str) -> str:
        newline = self.newline
        return text if newline == "\n" else text.replace("\r\n", "\n").replace("\n", newline)

    def with_raw(self, raw: str) -> "Document":
        return Document(raw, self.encoding, self.bom)

    def append(self, text: str) -> "Document":
        """Add `text`, starting on a fresh line."""
        gap = "\n" if self.raw and not self.raw.endswith(self.newline[-1]) else ""
        return self.with_raw(self.raw + self.native(gap + text))

    def encode(self) -> bytes:
        return self.bom + self.raw.encode(self.encoding)


def decode(data: bytes, path: str) -> Document:
    """Decode UTF-8, or what a BOM announces. Guessing any other encoding could garble an edit."""
    bom, encoding = b"", "utf-8"
    if data[:1] in b"\xef\xff\xfe\x00":
        bom, encoding = next((pair for pair in _BOMS if data.startswith(pair[0])), (bom, encoding))
    try:
        raw = data[len(bom) :].decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DamagedFileError(
            f"{path}:{line}: not valid {encoding.upper()}; save the file again as UTF-8.", code="encoding"
        ) from None
    if "\0" in raw:
        line = raw.count("\n", 0, raw.index("\0")) + 1
        raise DamagedFileError(
            f"{path}:{line}: holds NUL bytes (binary, or UTF-16 with no BOM); save the file again as UTF-8.",
            code="encoding",
        )
    return Document(raw, encoding, bom)


def conflict(text: str) -> Problem | None:
    """The first git conflict. Markers that a code fence holds whole are an example, not a conflict."""
    if "<<<<<<<" not in text:
        return None
    visible = markdown.structure.mask_fences(text).split("\n")
    lines = text.split("\n")
    first = next((at for at, line in enumerate(visible) if line.partition(" ")[0] == "<<<<<<<"), None)
    if first is None or not any(line.startswith(("=======", ">>>>>>>")) for line in lines[first:]):
        return None
    return Problem(first + 1, "conflict", "git conflict markers; keep the right lines and delete the markers")
