"""Find and redact secrets: long random tokens, well-known shapes, and values that a name gives away."""

import re
from collections.abc import Iterator

from memkraft.text import passwords, random_tokens

_Shape = tuple[str, str, str]
# In logs and JSON a token often follows an escape, whose last character is a letter or a digit.
_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u00[0-9a-f]{2})|(?<=\[\dm)|(?<=[\[;]\d\dm)"
_EDGE = rf"(?:(?<![A-Za-z0-9])|{_ESCAPE})"
_WORD_EDGE = rf"(?:(?<![A-Za-z0-9_-])|{_ESCAPE})"
_ARMOUR = r"[A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_NO_ARMOUR, _BASE64, _GAP = r"(?:[^-]|-(?!----))", r"[A-Za-z0-9+/=]", r"(?:[\s>]|\\++[nr])*+"
# The two lines with prose between them are no key. One that is cut short, or has its lines numbered, is.
_PRIVATE_KEY = (
    rf"-----BEGIN {_ARMOUR}(?:(?={_NO_ARMOUR}{{0,300}}?{_BASE64}{{48}}){_NO_ARMOUR}{{0,20000}}+-----END {_ARMOUR}"
    rf"|(?:{_GAP}{_BASE64}{{16,}}+)*+{_GAP}{_BASE64}++{_GAP}-----END {_ARMOUR}"
    rf"|(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,100}}+)*+(?:{_GAP}{_BASE64}{{16,}}+)++"
    rf"(?:{_GAP}-----END {_ARMOUR})?)"
)
_REST_OF_COMMAND = r"(?:[^\n|;]|(?<=\\)\n){0,300}?[ \t]"
_ARGUMENT = r"""\\?["']?((?<=')[^'\n]{1,200}+|(?<=")[^"\\\n]{1,200}+|[^\s"'`\\-][^\s"'`\\]{0,200}+)"""
_ISSUED = (
    r"(?:sk-(?:ant|proj|svcacct|admin|or)-|[sr]k_(?:live|test)_|glpat-|github_pat_|pypi-AgE|AIza|shpat_|dop_v1_)"
    r"[\w-]{16,}+|xox[abeprs]-[\w-]{10,}+|mkt_[\w-]{32,}+|(?:sk-|npm_|hf_)[A-Za-z\d]{20,}+"
)
# Each is (kind, cheap hints in lower case, the pattern). Group 1, if there is one, is the part to remove.
# These are secrets wherever they stand: also in an address, or as a name, where a random token is an id.
_KEYS = (
    ("aws-key", "akia|asia", _EDGE + r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("github-token", "ghp_|gho_|ghu_|ghs_|ghr_", _EDGE + r"gh[pousr]_[A-Za-z0-9]{30,}+"),
    ("api-key", "sk-|k_live|k_test|pat-|pat_|pypi-|aiza|dop_|xox|mkt_|npm_|hf_", f"(?a){_EDGE}(?:{_ISSUED})"),
    ("webhook", "hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)"),
    ("jwt", "eyj", _WORD_EDGE + r"eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}+"),
)
_SHORTEST_KEY = 15
# These are known by what stands around them.
_SETTINGS = (
    ("private-key", "private key", _PRIVATE_KEY),
    ("bearer-token", "bearer", _EDGE + r"(?i:bearer)[ \t]++(?=[\w.~+/-]{0,200}\d)([\w.~+/-]{20,}+=*)"),
    ("basic-auth", "basic", r"""(?i)authorization[\\"']{0,4}:[ \t\\"']*+basic[ \t]++([A-Za-z0-9+/]{8,}+=*)"""),
    ("url-password", "://", r"://[^\s:/@]{0,200}+:(?!\d++[?#\"',)])([^\s/]{1,200})@(?!sha\d+:)"),
    (
        "password",
        "curl",
        rf"""curl{_REST_OF_COMMAND}(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =])\\?["']?[^\s:"']{{0,100}}+:"""
        r"""([^\s"'`\\]{1,200}+)""",
    ),
    ("password", "mysql|mariadb", rf"(?:mysql|mariadb){_REST_OF_COMMAND}-p(?![\d:]++\s|[a-z]{{1,5}}\b){_ARGUMENT}"),
    ("password", "sshpass| login ", rf"(?:sshpass |(?:docker|podman|az|oc) login{_REST_OF_COMMAND})-p ?{_ARGUMENT}"),
    ("password", "redis-cli", rf"redis-cli{_REST_OF_COMMAND}-a {_ARGUMENT}"),
    ("password", "identified ", r"(?:IDENTIFIED|' identified) (?i:(?:with \w{1,40} )?by) '([^'\n]{1,200}+)'"),
)
_NAMES = passwords.HINTS.split("|")


def _by_hint(shapes: tuple[_Shape, ...]) -> list[tuple[str, _Shape]]:
    return [(hint, shape) for shape in shapes for hint in shape[1].split("|")]


_IN_ANY_TEXT, _IN_LONG_WORDS = _by_hint(_SETTINGS), _by_hint(_KEYS + _SETTINGS)


def _shaped(text: str, lowered: str, hinted: list[tuple[str, _Shape]]) -> Iterator[tuple[int, int, str]]:
    for kind, _, pattern in dict.fromkeys([shape for hint, shape in hinted if hint in lowered]):
        for match in re.finditer(pattern, text):
            if not (kind.endswith("password") and passwords.is_placeholder(match[1])):
                yield *match.span(match.lastindex or 0), kind


def find(text: str, field: str = "") -> list[tuple[int, int, str]]:
    """Each secret's start, end and kind, in order and without overlaps. `field` is what the text is the value of."""
    lowered = text.replace("İ", "I").lower()  # the one letter that grows, which would shift every position
    has_long_word = b"x" * _SHORTEST_KEY in random_tokens.outline(text)
    found = list(_shaped(text, lowered, _IN_LONG_WORDS if has_long_word else _IN_ANY_TEXT))
    if any(map(lowered.__contains__, _NAMES)):
        found += [(start, end, "password") for start, end in passwords.find(text, lowered)]
    if has_long_word:
        known = {end for _, end, _ in found}
        found += [(start, end, "token") for start, end in random_tokens.find(text, field) if end not in known]
    kept: list[tuple[int, int, str]] = []
    for start, end, kind in sorted(found, key=lambda secret: secret[0]):
        if kept and start < kept[-1][1]:
            kept[-1] = (kept[-1][0], max(end, kept[-1][1]), kept[-1][2])
        else:
            kept.append((start, end, kind))
    return kept


def _json_quote(text: str, start: int, end: int) -> str:
    """For a number in JSON, the quote that its key has. Without one around its replacement, the JSON would break."""
    key_end = text[start:end].isdecimal() and re.search(r'(\\*+"):\s*+$', text[max(start - 50, 0) : start])
    return key_end[1] if key_end else ""


def redact(text: str, field: str = "") -> tuple[str, list[str]]:
    """`text` without its secrets, and the kinds that were removed."""
    parts, kinds, done = [], [], 0
    for start, end, kind in find(text, field):
        quote = _json_quote(text, start, end)
        parts += [text[done:start], f"{quote}[REDACTED:{kind}]{quote}"]
        kinds.append(kind)
        done = end
    return "".join(parts) + text[done:], kinds


def is_secret_pair(key: str, value: str | int) -> bool:
    """Whether a key such as `db_password` gives its value away as a secret."""
    return len(key) < 100 and passwords.is_pair(key, value)
