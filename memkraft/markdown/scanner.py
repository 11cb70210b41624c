"""What a note points to and is filed under: wikilinks, markdown links and tags. All in linear time."""

import posixpath
import re
from typing import NamedTuple

from memkraft.markdown import frontmatter, masking, names

# Starts the key of a markdown link. No folded name holds a tab.
BY_PATH = "\t"
_WIKILINK = re.compile(r"\[\[([^\[\]\n]{1,2000}+)\]\]")
_DESTINATION = r"(?:<([^<>\n]{1,2000}+)>|((?:[^\s()<\\]|\\.|\([^\s()]{0,200}+\)){1,2000}+))"
_TITLE = r"""(?:\s++(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|\([^()\n]{0,500}+\)))?"""
_INLINE_LINK = re.compile(
    rf"\[(?<!\\\[)(?:[^\[\]]|\[[^\[\]]{{0,500}}+\]){{0,1000}}+\]\([ \t]*+{_DESTINATION}{_TITLE}[ \t]*+\)"
)
_INLINE_IMAGE = re.compile(rf"!\[[^\[\]]{{0,1000}}+\]\([ \t]*+{_DESTINATION}{_TITLE}[ \t]*+\)")
_DEFINITION = re.compile(rf"(?m)^[ >]{{0,7}}\[(?!\^)[^\[\]\n]++\]:[ \t]*+{_DESTINATION}{_TITLE}[ \t\r]*+$")
_ELSEWHERE = re.compile(r"(?i)[a-z][a-z\d+.-]*+:|//|www\.")
# Within an HTML tag, #fff is a colour.
_HTML_TAG = re.compile(r"""</?[A-Za-z][\w-]*+\s(?:="[^"<\n]*+"|='[^'<\n]*+'|[^<>])*+>""")
# As in Obsidian, a tag runs up to white space or punctuation, so it may hold vowel signs and emoji.
_TAG = re.compile(
    r"#(?<!\S#)(?![-/])([^\s\0-,.:-@\[-^`{-\x9f\xa1-\xbf\u060c\u061f\u0964\u2010-\u206f\u3001-\u3003\u3008-\u301f"
    r"\uff01-\uff0f\uff1a-\uff20]++)"
)
_PAGE_PROPERTY = re.compile(r"(?:- |  )?([\w-]++)::[ \t](.*+)(?:\n|$)")
_ATTACHMENTS = frozenset(
    "png jpg jpeg gif svg webp bmp avif heic tiff pdf mp3 wav m4a ogg flac opus 3gp mp4 mov mkv webm ogv "  # noqa: SIM905
    "canvas base doc docx xls xlsx ppt pptx odt ods csv epub zip".split()
)


class Link(NamedTuple):
    """`start:end` is where its target is spelled in the text."""

    target: str
    line: int
    start: int
    end: int


def links(text: str) -> list[Link]:
    """The wikilinks to notes, without their headings, block ids and labels."""
    if "[[" not in text:
        return []
    found = []
    for match in _WIKILINK.finditer(masking.prose(text)):
        start = match.start(1)
        spelled = text[start : match.end(1)].partition("|")[0].removesuffix("\\")
        # The "#" of [[C#]] introduces no heading.
        name, _, heading = spelled.partition("#")
        spelled = name if heading.strip() else spelled
        target = spelled.strip()
        if not target.strip("#") or text[start - 3 : start - 2] == "\\":
            continue
        if "." in target and target.rpartition(".")[2].lower() in _ATTACHMENTS:
            continue
        start += spelled.index(target)
        found.append((start, start + len(target), target))
    return _numbered(text, found)


def file_links(text: str) -> list[Link]:
    """Markdown links, images and link definitions that name a file by its path, without their `#fragments`."""
    if ("](" not in text and "]:" not in text) or not re.search(r"\](?:\(|:\s*+)(?!https?://|#)", text):
        return []
    visible, found = masking.prose(text), set()
    for pattern in (_INLINE_LINK, _INLINE_IMAGE, _DEFINITION):
        for match in pattern.finditer(visible):
            part = 1 if match[1] else 2
            spelled = re.split(r"[#?]", match[part], maxsplit=1)[0]
            if spelled and not _ELSEWHERE.match(spelled):
                found.add((match.start(part), match.start(part) + len(spelled), _unescaped(spelled)))
    return _numbered(text, sorted(found))


def _unescaped(spelled: str) -> str:
    if "%" not in spelled and "\\" not in spelled:
        return spelled
    from urllib.parse import unquote

    return unquote(re.sub(r"\\([^\w\s]|_)", r"\1", spelled))


def _numbered(text: str, places: list[tuple[int, int, str]]) -> list[Link]:
    found, line, counted = [], 1, 0
    for start, end, target in places:
        line += text.count("\n", counted, start)
        counted = start
        found.append(Link(target, line, start, end))
    return found


def anchored(target: str, source: str) -> str:
    """`./a` and `../a` as `/folder/a`, seen from the file `source`. Other targets stay as they are."""
    if not target.startswith(("./", "../")):
        return target
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(source), target))


def beside(target: str, source: str) -> str:
    """The path that a markdown link in the file `source` spells. It starts with `../` if it leaves the folder."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), target)).lstrip("/")


def file_key(target: str, source: str) -> str | None:
    """The key of a markdown link that may lead to a note. A bare path stays bare: Obsidian looks for it anywhere."""
    if posixpath.splitext(target)[1].lower() not in ("", ".md"):
        return None
    is_bare = not target.startswith("/") and "./" not in target
    return BY_PATH + names.link_key(target if is_bare else "/" + beside(target, source))


def page_properties(body: str) -> dict[str, list[str]]:
    """Logseq's `key:: a, [[b]]` lines at the start of a page."""
    found, at = {}, 0
    while match := _PAGE_PROPERTY.match(body, at):
        items = re.findall(r"\[\[([^\[\]]++)\]\]|([^,\[\]#\s][^,\[\]#]*+)", match[2])
        found[match[1].lower()] = [(linked or plain).strip() for linked, plain in items]
        at = match.end()
    return found


def namespaced(stem: str) -> str | None:
    """Logseq keeps the page `a/b` in the file `a___b.md`, or in `a%2Fb.md`."""
    return _unescaped(stem.replace("___", "/")) if "___" in stem or "%" in stem else None


def listed_tags(parsed: frontmatter.Parsed) -> list[str]:
    """The tags in the properties. Typed with no commas or brackets, `tags: clay gas` is two."""
    found = []
    for entry in parsed.entries:
        if entry.key.lower() in ("tags", "tag"):
            is_spaced = isinstance(entry.value, str) and "," not in entry.value and "[[" not in entry.value
            for tag in frontmatter.many(entry.value):
                found += tag.split() if is_spaced or " #" in tag else [tag]
    found += page_properties(parsed.body).get("tags", [])
    return list(dict.fromkeys(tag.lstrip("#") for tag in found))


def hashtags(body: str) -> list[str]:
    if "#" not in body or not _TAG.search(body):
        return []
    outside_html = _HTML_TAG.sub(" ", masking.prose(body))
    return [tag for tag in _TAG.findall(outside_html) if not tag.isdigit()]
