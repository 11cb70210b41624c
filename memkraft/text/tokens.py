"""Text to index terms, for any script and with no dictionary.

Spaced scripts give folded, stemmed words. Scripts written without spaces (and Korean, whose particles
stick to words) give character pairs. An identifier such as `shed/kiln.py` gives its parts and itself."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from memkraft.text import stem

# Function words and question words say how something is put, not what it is about.
# Words of other languages are here only if they are not also English words or acronyms.
_WORDS = """
a about after again all also am an and any are as at be because been before being both but by can could did
do does doing done during each for from had has have having he her here hers him his how i if in into is it
its just many me might more most much must my no nor not of on once only or other our ours out over
same shall she should so some such than that the their theirs them then there these they this those through
to too under until up us very was we were what when where whether which while who whom whose why will with
would you your yours dont didnt doesnt isnt cant wont
der das und zu ein eine wer wie wann warum le les du et une qui que quel quelle quand el una por cual cuando donde
и в на не с что как по это из у за от для кто где когда какой почему
무엇 엇인 엇을 누구 언제 어디 어떤 어떻 떻게 몇
什么 什 么 怎么 哪 哪里 吗 的 了 是 何 です ます すか
"""
COMMON = frozenset(_WORDS.split())

# Most requests to a coding agent have some of these, whatever they are about.
EVERYDAY = """
one two first last next new old good bad best right wrong big small long short simple empty full same other many few
now today time day way thing part case place point number name value type size end start item data result example
use add remove delete change fix check keep write read run try show see look find need want know think say ask give put
set get make go take work move turn open close create update return call pass send print handle help mean let leave stop
file line code function method class variable object list string array script page text error test user input output
default without still yes ok thanks
"""

_TIME_WORDS = """
yesterday today tomorrow ago last next since recently weekend week month year
monday tuesday wednesday thursday friday saturday sunday
"""

# A message of nothing but these is neither searched for nor quoted.
_SMALL_TALK = """
hi hey hello hiya yo good morning afternoon evening night bye goodbye thanks thank thx ty cheers welcome ok okay
great perfect cool nice awesome lol haha wow oh hmm np please sorry 👍 🙏
안녕 안녕하세요 고마워 감사합니다 ㅋㅋ ㅎㅎ ㅇㅇ ㅇㅋ こんにちは おはよう ありがとう 你好 谢谢
"""

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_HANGUL = "\uac00-\ud7a3"
_UNSPACED = "\u3041-\u30fa\u30fc\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"  # kana, Thai, Lao, Burmese, Khmer
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ð": "d"})
_EDGES = "\"'`.,;:!?()[]{}<>*_~-|/\\"
SENTENCE_END = "\t"  # white space, so that splitting a line into terms drops it
_MAX_TERM = 64
_MAX_REMEMBERED = 120_000
_PIECE = re.compile(r"[A-Za-z0-9]++(?:[-_./:@'][A-Za-z0-9]++)*+(?:\+\+|#(?!\w))?")
_PLAIN_IDENTIFIER = re.compile(r"[a-z0-9]++(?:[-_.][a-z0-9]++)*+")
_JOINT = re.compile(r"[-_./:@+#]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@cache
def _scripts() -> re.Pattern[str]:
    return re.compile(f"([{_HANGUL}]+)|([{_HAN}{_UNSPACED}]+)|([^{_HANGUL}{_HAN}{_UNSPACED}]+)")


def is_cjk(term: str) -> bool:
    """Whether a term is one or two characters of Korean, Chinese or Japanese, rather than a word."""
    return term >= "\u3040"


def _is_han(char: str) -> bool:
    return char >= "\u3400"


def word_term(word: str) -> str:
    """The term for one lower-case word."""
    return word if word in COMMON or not word.isalpha() else _stemmed(word)


@lru_cache(maxsize=50_000)
def _stemmed(word: str) -> str:
    term = stem.english(word) if word.isascii() else stem.cyrillic(word) if "а" <= word[0] <= "ї" else word
    return term + "_" if term in COMMON else term  # `cans` is not the common word `can`


def unaccented(text: str) -> str:
    """Without the marks that Latin, Greek, Cyrillic, Hebrew and Arabic writers often leave out."""
    split = unicodedata.normalize("NFD", text.replace("й", "\0"))
    bare = re.sub("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\ufe0f]", "", split)
    return unicodedata.normalize("NFC", bare).replace("\0", "й").translate(_PLAIN_LETTERS)


def _spaced(text: str) -> list[str]:
    if text.isascii():
        pieces = _PIECE.findall(text)
    else:
        # Vowel signs belong to their word, though `\w` leaves them out. Symbols (emoji) are terms.
        spaced = "".join(map(_word_char, unaccented(text.replace("’", "'").replace("İ", "I"))))
        pieces = [piece.strip("-_./:@'").lstrip("+#") for piece in spaced.split()]
    terms: list[str] = []
    for piece in pieces:
        if "'" in piece:
            piece = re.sub(r"(?i)'(?:s|m|d|ll|re|ve)$|^[ldj]'|'", "", piece)
        words = _JOINT.split(piece)
        for word in filter(None, words):
            if not (word.islower() or word.isdigit()) and len(humps := _HUMP.split(word)) > 1:
                terms += [word_term(unaccented_lower(hump)) for hump in humps]
            terms.append(word_term(unaccented_lower(word)))
        if len(words) > 1:
            terms.append(unaccented_lower(piece))
            if "/" in piece:
                terms += [unaccented_lower(step) for step in piece.split("/") if step and not step.isalnum()]
    return terms


def unaccented_lower(word: str) -> str:
    return word.lower() if word.isascii() else unaccented(word.casefold())


def _word_char(char: str) -> str:
    category = unicodedata.category(char)
    if category[0] in "LNM" or char in "-_./:@'+#":
        return char
    return f" {char} " if category == "So" else " "


def _analyse(chunk: str) -> list[str]:
    if chunk.isascii():
        return _spaced(chunk)
    terms: list[str] = []
    for hangul, unspaced, other in _scripts().findall(unicodedata.normalize("NFKC", chunk)):
        if other:
            terms += _spaced(other)
            continue
        run = hangul or unspaced
        # Single characters find one-character words: a Korean word's first syllable, or any ideograph.
        terms += run[0] if hangul or len(run) == 1 else filter(_is_han, run)
        terms += map(str.__add__, run, run[1:])
    return terms


def _of_identifier(word: str) -> list[str]:
    """A short cut for a number or a name such as `kiln-log.2`, with the result that `_analyse` would give."""
    parts = _JOINT.split(word)
    return [*map(word_term, parts), word] if parts[1:] else [word_term(word)]


class _Chunks(dict[str, str]):
    """Remembers the terms of each space-separated chunk, which makes indexing a dictionary look-up."""

    def __init__(self, without: frozenset[str]) -> None:
        self._without = without

    def __missing__(self, chunk: str) -> str:
        word = chunk.strip(_EDGES)
        if word.isalpha() and word.isascii() and word[1:].islower():  # most chunks
            term = word_term(word.lower())
            terms = "" if term in self._without else term[:_MAX_TERM] + " "
        else:
            found = _of_identifier(word) if _PLAIN_IDENTIFIER.fullmatch(word) else _analyse(chunk)
            terms = "".join([term[:_MAX_TERM] + " " for term in found if term and term not in self._without])
        if chunk.rstrip("\"')")[-1:] in (".", "!", "?", "。"):
            terms += SENTENCE_END + " "
        # Ids and numbers rarely come again, and would push out the words that do.
        if len(chunk) <= 30 and (len(word) < 5 or not word[-1].isdigit()):
            if len(self) >= _MAX_REMEMBERED:
                self.clear()
            self[chunk] = terms = sys.intern(terms)
        return terms


_ALL_TERMS, _CONTENT_TERMS = _Chunks(frozenset()).__getitem__, _Chunks(COMMON).__getitem__


def term_line(text: str) -> str:
    """The terms of `text`, each with a space on both sides, so that `" term " in line` is a match."""
    return " " + "".join(map(_ALL_TERMS, text.replace("。", "。 ").split()))


def content_line(text: str) -> str:
    """As `term_line`, without the common words. This is what the index keeps."""
    return " " + "".join(map(_CONTENT_TERMS, text.replace("。", "。 ").split()))


def terms(text: str) -> list[str]:
    return term_line(text).split()


def content_terms(text: str) -> set[str]:
    return set(content_line(text).split())


@cache
def everyday_terms() -> frozenset[str]:
    return frozenset(terms(EVERYDAY))


@cache
def time_terms() -> frozenset[str]:
    return frozenset(terms(_TIME_WORDS))


@cache
def _small_talk_terms() -> frozenset[str]:
    return frozenset(terms(_SMALL_TALK))


def is_small_talk(said: Iterable[str]) -> bool:
    """Whether these terms are those of a greeting, of thanks, or of nothing at all."""
    return _small_talk_terms().issuperset(said)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFKC", text))


def spaced_words(text: str) -> list[str]:
    """The words of scripts that use spaces, as they are before stemming."""
    if not text.isascii():
        text = "".join(map(_word_char, unaccented(unicodedata.normalize("NFKC", text))))
    found = re.findall(r"[A-Za-z0-9]+" if text.isascii() else r"[^-\s_./:@'+#]+", text)
    return [unaccented_lower(word) for word in found if not is_cjk(max(word))]


def overlap(first: set[str], second: set[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(first & second) / (len(first) + len(second)) if first and second else 0.0
