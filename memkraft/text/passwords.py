"""Secrets with no shape of their own, which a name gives away, as in `DB_PASSWORD=...` or `--token ...`.

The more surely the name and the syntax announce a secret, the less the value has to look like one.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from memkraft.text.tokens import COMMON

# What a value must be to count: long noise that is no commit's hash, any noise, letters mixed with digits or signs,
# or anything but a placeholder.
_LONG, _RANDOM, _MIXED, _ANY = range(4)
_JUDGED_CHARS = 200
HINTS = "pass|pwd|secret|token|key|credential|비밀번호|암호|密码|パスワード"
_QUALIFIERS = ("api ", "access ", "secret ", "client ")
# In data a bare `key` names an entry. In prose it is the secret.
_ARTICLES = ("the ", "my ", "our ", "this ", "new ")
_ASSIGNED = (
    rf"(?P<name>(?:{HINTS})[a-z0-9_.-]{{0,40}}+)(?P<closing>\\{{0,4}}[\"'`]\]?|\*\*)?"
    r"(?: (?:for|of|to|on|in)(?: [\w.'-]{1,30}+){1,3}?(?=:\s| is\b))?"
    r"(?P<sign>(?: is:?|:)(?P<below> ?\r?\n\s{0,9}+(?:```\w*+\s++)?(?=[a-z\d]{20}))"
    r"|(?:: ?str)?[ \t]{0,40}+(?::=|=>|[:=：](?![:=]))(?:\*\*)?| is:? |>(?=[^<\n]{1,200}+</)|[는은是は]"
    r"|(?:,\s{0,40}+|\s{1,40}+)(?:\\{0,4}\")?value(?:\\{0,4}\")?:|,| \|| )"
    r"[ \t]{0,40}+(?:\*\*(?=\w))?(?P<quote>(?:b(?=[\"']))?\\{0,4}[\"'`])?"
)
# An unquoted value ends at white space, an escape, a closing tag, or the next field of a query or connection string.
_BARE = r"""(?:(?!\\[nrt"]|</|[;&,][A-Za-z][\w ]{0,30}=)[^\s"'`\u2000-\uffff])"""
# In JSON, a number ends where its object or list goes on.
_NUMBER = r"(?:(?<=\":)|(?<=\": ))\d++(?=,\\*+\"|[}\]]++(?:[,\s\"\\]|$))"
_PASSWORD = r"\w*pass(?:word|wd|phrase)|pwd|비밀번호|암호|密码|パスワード"
_CREDENTIAL = (
    r"(?:api|secret|access|private|account|signing|encryption|master|license|subscription) ?key"
    r"|(?:api|access|auth|refresh|session|bot) ?token|\w+ ?secret|(?:db|smtp|mail|user|admin|root|ftp|redis) ?pass"
)
# A name with one of these words is about a secret, or about another sort of key or token.
_BEFORE = r"public|publishable|page|next|continuation|cache|sort|primary|partition|idempotency|object|has|use"
_AFTER = (
    r"name|file|path|dir|url|uri|endpoint|id|ids|arn|ref|env|var|type|length|len|size|count|limit|ttl|timeout|expiry"
    r"|expires|at|policy|field|header|prefix|pattern|regex|prompt|label|version|algorithm|method|mode|format|stdin"
    r"|hasher|hashers|encoder|provider|manager|backend|store|command|helper|fingerprint|authentication|encryption"
)
_PLACEHOLDER = (
    r"\$(?:[{(].*|[A-Z_\d]+|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|env:.*)|%(?:\(.*|\w+%|[sr])"
    r"|<[\w -]*+(?:>.*)?|\[[\w :-]*+(?:\].*)?"
    r"|[#f]?\{[{\w .]*+(?:[}\[(!:].*)?|\w*(?:Private|Public)Key.*|.*(?:\.\.\.|…|\*\*\*|[xX]{4}).*"
    r"|\W*|(?:[A-Z]+_)+[A-Z]+"
    r"|(?i:(?:your|my|the|some|new|old)?[_ -]?(?:pass(?:word|wd)?|pwd?|secret|token|key)|your[_ -].*|.*[_-]here"
    r"|change_?me|required|optional|string|hidden|redacted|true|false|none|null|undefined|enabled|disabled|example)"
)
_ADDRESS = r"\w+://.*|(?:~|\.\.?)/.*|(?:/[a-z._-][a-z\d._-]*+)(?:/[\w.-]*+)*+|[A-Z]:\\.*|arn:.*|\S+@[a-z-]+\.[a-z.]+"
_DATE_OR_AMOUNT = r"\d{1,4}(?:[-./:]\d{1,4}){1,3}(?:T[\d:.+Z-]+)?|\d+(?:\.\d+)?-?(?:%|[a-z]{1,2}|bits?|days|chars?\w*)"
# What is said of a secret, as in "the key is ed25519" or "the password is base64-encoded".
_STANDARD = (
    r"(?:sha|md|aes|rsa|ecdsa|ed|x|p|secp|curve|x?chacha|poly|blake|argon|pbkdf|[bs]crypt|[hrep]s|pkcs|tls|oauth|fido"
    r"|base|utf|uuid|ipv|s)[-#v.]?(?:[1-8]|1[126]|20|32|58|64|128|192|2(?:24|56)|384|448|5(?:09|12|21)|1024|1305|2048|3072|4096|25519)"
    r"(?:id?|[dbs]|[kr]1|url|gcm|cbc)?"
)
_DESCRIPTION = rf"(?i)(?:[a-z]++[-_+/])*{_STANDARD}(?:[-_+/](?:{_STANDARD}|[a-z]++))*+|\w++-(?:[a-z]{{3,}}ed|only)"
# A call, a subscript or an attribute, perhaps cut off at its first quote or space.
_CODE = r"[(\[&*]*+([A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+)(?:[(\[<].*)?"
# What follows a quote that closes a string, as in `input("Password: ")`.
_AFTER_STRING = r"[\s,;)\]]|\+[\w.]+[+,]$|\.format\("


def is_placeholder(value: str) -> bool:
    return bool(re.fullmatch(_PLACEHOLDER, value))


def _is_random(value: str) -> bool:
    """Words and numbers come in long runs of one sort of character, and noise in short ones."""
    runs = re.findall(r"[A-Z]?[a-z]++|[A-Z]++|\d++", value)
    unbroken = re.fullmatch(r"(?=.*\d.*\d)(?=.*[A-Za-z])[A-Za-z\d]{20,}+=*", value)
    return bool(unbroken) or (len(runs) >= 4 and 8 <= sum(map(len, runs)) < 3.2 * len(runs))


@lru_cache(maxsize=1000)
def _demand(name: str, sign: str, *, quoted: bool, field: bool) -> int | None:
    """What a value must be to count under this name; None if it names no secret."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])|[^\x00-\x7f]++", name)).lower()
    if re.search(rf"\bexisting |\b(?:{_BEFORE}) (?:key|token)$|(?:{HINTS}).* (?:{_AFTER})\b(?!.*(?:{HINTS}))", words):
        return None
    is_flag, is_variable = name.startswith("--"), name.isupper()
    is_password = re.search(rf"(?:{_PASSWORD})\b", words)
    if is_password or re.search(rf"\b(?:{_CREDENTIAL})\b", words):
        if sign == "=" and (is_variable or is_flag or field):
            return _ANY
        if is_password and quoted and sign[-1:] in ("=", ":"):
            return _ANY
        return _MIXED if sign not in ("", ",", "|") or is_flag or (quoted and not sign) else _RANDOM
    if re.search(r"\b(?:pass|secret|token|credentials?)\b", words):
        is_plain = is_variable or words == "secret" or (quoted and words.endswith(("pass", "secret")))
        return _MIXED if is_flag or (is_plain and sign in ("=", ":")) else _RANDOM
    if not re.search(r"\w key\b", words) or sign not in ("=", ":", "is", "is:"):
        return None
    return _RANDOM if is_variable else _LONG


def _counts(value: str, demand: int, name: str, *, quoted: bool) -> bool:
    if len(value) < 6 or is_placeholder(value) or re.fullmatch(f"{_ADDRESS}|{_DATE_OR_AMOUNT}", value):
        return False
    if demand == _LONG:
        return bool(re.fullmatch(r"(?![\da-f]{40}$)[A-Za-z\d]{20,}", value)) and _is_random(value)
    if quoted and re.match(_AFTER_STRING, value):
        return False
    if " " in value:  # a passphrase, unless it reads as a message
        is_message = not COMMON.isdisjoint(value.lower().split()) or re.search(rf"(?i){HINTS}|[{{%]", value)
        return demand == _ANY and not is_message
    if not quoted and (code := re.fullmatch(_CODE, value)) and not value.isidentifier():
        return any(len(part) >= 12 and _is_random(part) for part in code[1].split("."))
    if demand != _ANY and re.fullmatch(_DESCRIPTION, value):
        return False
    if demand == _ANY or _is_random(value):
        return True
    is_password = bool(re.search(rf"(?i){_PASSWORD}", name))
    # `oauth2_token` is a variable and `postgres-credentials-v2` a name, but people do choose such passwords.
    is_name = re.fullmatch(r"[a-z\d]*+(?:[-_.][a-z\d]++)++", value) and not (is_password and (quoted or "-" in value))
    is_mixed = re.search(r"[\d@#%^&+$]|!\w", value) and (is_password or not value.isdigit())
    return demand == _MIXED and bool(is_mixed) and not is_name


def _name(text: str, match: re.Match[str]) -> tuple[str, bool]:
    """The whole name around a hint, and whether it is a field of a query or a connection string."""
    backwards = text[max(0, match.start() - 60) : match.start()][::-1]
    length = len(re.split(r"[nrt]\\|[^\w.-]", backwards, maxsplit=1)[0])
    qualifiers = _QUALIFIERS + _ARTICLES * (match["name"] == "key")
    length = length or next((len(word) for word in qualifiers if backwards.lower().startswith(word[::-1])), 0)
    return text[match.start() - length : match.end("name")], backwards[length:].startswith((";", "?", "&"))


def _value(text: str, start: int, limit: int, quote: str) -> str:
    step = rf"(?:(?!{re.escape(quote)})(?:\\.|.))" if quote else _BARE
    found = re.compile(f"{step}*+" if quote else f"{_NUMBER}|{step}*+").match(text, start, limit)
    return found[0].rstrip("" if quote else ".,;:?)]}*") if found else ""


def find(text: str, lowered: str) -> Iterator[tuple[int, int]]:
    """The start and end of each value. Only its first characters are judged, which keeps the cost linear."""
    done = 0
    for match in re.finditer(_ASSIGNED, lowered):
        start, quote, sign = match.end(), (match["quote"] or "").lstrip("b"), match["sign"].strip()
        if start < done or match["name"].endswith(".") or (sign == "," and not (quote and match["closing"])):
            continue
        name, is_field = _name(text, match)
        demand = _demand(name, ":" if match["below"] else sign, quoted=bool(quote), field=is_field)
        if demand is None:
            continue
        demand = _LONG if match["below"] else demand
        if _counts(_value(text, start, start + _JUDGED_CHARS, quote), demand, name, quoted=bool(quote)):
            done = start + len(_value(text, start, len(text), quote))
            yield start, done


def is_pair(name: str, value: str | int) -> bool:
    # Most numbers near a password are about it, as in `password_iterations`.
    if isinstance(value, int) and not re.search(rf"(?i)(?:{_PASSWORD})$", name):
        return False
    demand = _demand(name, ":", quoted=False, field=False)
    return demand is not None and _counts(str(value)[:_JUDGED_CHARS], demand, name, quoted=True)
