"""Light stemmers, and the endings of languages that have none here. A stem need not be a word."""

import re
from typing import NamedTuple

# Irregular English forms, base first. Forms that are often another word (left, saw, rose) are left out.
_FORMS = """
arise arose arisen|awake awoke awoken|beat beaten|become became|begin began begun|bend bent|bite bitten
bleed bled|blow blew blown|break broke broken|breed bred|bring brought|build built|burn burnt|buy bought
catch caught|choose chose chosen|come came|creep crept|deal dealt|dig dug|draw drew drawn|dream dreamt
drink drank drunk|drive drove driven|eat ate eaten|fall fell fallen|feed fed|feel felt|fight fought
find found|flee fled|fly flew flown|forbid forbade forbidden|forget forgot forgotten|forgive forgave forgiven
freeze froze frozen|get got gotten|give gave given|go went gone goes going|grow grew grown|hang hung
hear heard|hide hid hidden|hold held|keep kept|know knew known|lay laid|lead led|learn learnt|lend lent
lose lost|make made|mean meant|meet met|overcome overcame|pay paid|rebuild rebuilt|rewrite rewrote rewritten
ride rode ridden|ring rang rung|rise risen|run ran|say said|see seen|seek sought|sell sold|send sent
shake shook shaken|shine shone|shoot shot|show shown|shrink shrank shrunk|sing sang sung|sink sank sunk
sit sat|sleep slept|slide slid|speak spoke spoken|spend spent|spin spun|stand stood|steal stole stolen
stick stuck|strike struck|swear swore sworn|sweep swept|swim swam swum|swing swung|take took taken
teach taught|tear tore torn|tell told|think thought|throw threw thrown|understand understood
wake woke woken|wear wore worn|weep wept|win won|withdraw withdrew withdrawn|write wrote written
child children|man men|woman women|person people|foot feet|tooth teeth|mouse mice|wife wives|knife knives
shelf shelves|half halves|wolf wolves|index indices|matrix matrices|analysis analyses|criterion criteria
die dying died|lie lying|tie tying tied|use using used uses
"""
_BASES = {form: group[0] for group in map(str.split, re.split(r"[|\n]", _FORMS)) for form in group[1:]}
_WHOLE = frozenset(["news", "series", "species", "always", "evening", "during", "nothing", "speed", "this"])
# (ending, replacement, least letters that must remain); the first that fits applies, twice over.
_DERIVED = (
    ("ization", "", 4), ("isation", "", 4), ("ification", "ifi", 3), ("ational", "at", 3), ("ation", "at", 3),
    ("ssion", "ss", 3), ("tion", "t", 4), ("fulness", "", 3), ("ness", "", 4), ("ment", "", 4),
    ("ibility", "", 4), ("ability", "", 4), ("able", "", 4), ("ible", "", 4), ("ically", "ic", 3),
    ("ical", "ic", 3), ("fully", "", 3), ("ful", "", 4), ("ally", "al", 3), ("ity", "", 5), ("ive", "", 4),
    ("ize", "", 4), ("ise", "", 5), ("ence", "", 5), ("ance", "", 5), ("ous", "", 5), ("ship", "", 5),
    ("ly", "", 5), ("er", "", 5), ("al", "", 6), ("ate", "", 5), ("at", "", 5), ("ent", "", 5), ("iz", "", 4),
)  # fmt: skip
_BY_END = {rule[0][-2:]: [other for other in _DERIVED if other[0][-2:] == rule[0][-2:]] for rule in _DERIVED}
# One syllable ending consonant-vowel-consonant, where a final e tells `hope` from `hop`.
_SHORT = re.compile(r"[^aeiou]*[aeiou][^aeiouwxys]")
_RUSSIAN = (
    r"(.{3,}?)(?:иями|ями|ами|иях|иям|ого|его|ому|ему|ыми|ими|ией|ешь|ишь|ете|ите|[аяие]ть|[аяие]л[аио]?|"
    r"а?ет|а?ют|[уая]т|ит|[оеы]й|и[йеяиюмх]|[ая][яхм]|[оеы][ем]|ых|[ую]ю|[ое]в|ь[еяю]|[аяыиоеуюьйії])(?:ся|сь)?"
)


def english(word: str) -> str:
    word = _BASES.get(word, word)
    if len(word) <= 3 or word in _WHOLE:
        return word
    word = _uninflected(word)
    for _ in range(2):
        for ending, replacement, least in _BY_END.get(word[-2:], ()):
            if word.endswith(ending) and len(word) - len(ending) >= least:
                word = word[: -len(ending)] + replacement
                break
    if (len(word) > 3 and word[-1] == "e" and not _SHORT.fullmatch(word[:-1])) or (len(word) > 5 and word[-2:] == "ll"):
        word = word[:-1]
    return word[:-1] + "i" if word[-1] == "y" and word[-2] not in "aeiou" and len(word) > 3 else word


def _uninflected(word: str) -> str:
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    if word[-1] == "s" and word[-2] not in "sui":
        word = word[:-1]
    if word.endswith("eed"):
        return word[:-1] if word.endswith("reed") else word
    stem = word[:-3] if word.endswith("ing") else word.removesuffix("ed")
    if stem == word or len(stem) < 3 or not stem.strip("bcdfghjklmnpqrstvwxz"):
        return word
    if len(stem) > 3 and stem[-1] == stem[-2] and stem[-1] not in "lszfeo":
        return stem[:-1]
    return stem + "e" if _SHORT.fullmatch(stem) or stem.endswith(("iv", "is", "enc", "anc", "bl")) else stem


def cyrillic(word: str) -> str:
    match = re.fullmatch(_RUSSIAN, word)
    return match[1] if match else word


class _Script(NamedTuple):
    first: str
    last: str
    least_stem: int
    prefixes: str
    suffixes: str


# Without accents, as the index has its terms.
_SCRIPTS = (
    # German, Dutch and Scandinavian; Romance; Polish and Czech; Turkish; Indonesian.
    _Script(
        "a", "z", 4, "",
        "e en er es em n s ern nen t te ten et ene erna ar or "
        "a o i as os x aux al ao oes ais ir ado ada ados adas ido ida ando ee ees ez ons ent are ato ata ati "
        "y u ow om ie ach ami ou ech "
        "lar ler lari leri in un da de dan den si nya kan an",
    ),
    _Script("\u0370", "\u03ff", 3, "", "οσ ου ο οι ων ουσ α ασ εσ η ησ ι ια ιων ατα ατοσ ατων εισ"),
    _Script("\u05d0", "\u05ea", 3, "ה ו ב ל מ ש וה מה שה", "ים ות ה י ת"),
    _Script("\u0620", "\u06ff", 3, "ال وال بال كال فال لل و ب ل", "ات ون ين ان ة ه ها هم ي ية نا های ی"),
    _Script("\u0900", "\u097f", 2, "", "ा े ी ो ों ें ियाँ ियां ियों ाएं ाओं ना ने नी ता ते ती"),
    _Script("\u0980", "\u09ff", 2, "", "টি টা গুলো গুলি রা দের ের র কে তে ে"),
)  # fmt: skip


def other_forms(word: str) -> set[str]:
    script = next((script for script in _SCRIPTS if script.first <= word[0] <= script.last), None)
    if not script or len(word) > 40:
        return set()
    prefixes, suffixes = ["", *script.prefixes.split()], ["", *script.suffixes.split()]
    bare = {word[len(prefix) :] for prefix in prefixes if word.startswith(prefix)}
    stems = {rest.removesuffix(suffix) for rest in bare for suffix in suffixes}
    stems = {stem for stem in stems if len(stem) >= script.least_stem}
    return {prefix + stem + suffix for stem in stems for prefix in prefixes for suffix in suffixes} - {word}
