"""Compute memkraft/search/related-words.txt: English words and their nearest neighbours.

    PYTHONPATH=.:tests/bench python3 tests/vocabulary/build.py WORDNET_FOLDER

Needs the `meaning` group, and WordNet 3.0's database files (Debian: wordnet-base, in /usr/share/wordnet).
all-MiniLM-L6-v2 embeds each word alone. Names embed close together, and so do opposites, but neither may stand in
for the other. A cased vocabulary says which words are names, and WordNet which are opposites.
"""

import re
import sys
from collections import defaultdict
from itertools import permutations
from pathlib import Path

import minilm
import numpy
from huggingface_hub import hf_hub_download

from memkraft.search import related
from memkraft.text import tokens
from memkraft.text.times import MONTHS
from memkraft.text.tokens import COMMON

# The table must stay under 2 MB, and agents' questions are mostly about software.
GENERAL_NEIGHBOURS, TECHNICAL_NEIGHBOURS = 13, 36
LEAST_COSINE, SYNONYM_BONUS, SPELLING_PENALTY = 0.3, 0.12, 0.15
HEADER = """\
# English terms, each with its nearest neighbours and their nearness from 0 to 9. Made by tests/vocabulary/build.py.
# From the embeddings of sentence-transformers/all-MiniLM-L6-v2 (Apache License 2.0), filtered with WordNet 3.0,
# Copyright 2006 by Princeton University, used under its licence: https://wordnet.princeton.edu/license-and-commercial-use
"""
NEGATIONS = ("un", "in", "im", "ir", "il", "non", "dis", "de", "anti", "a", "mis")
OPPOSED_STARTS = [("up", "down"), ("in", "out"), ("in", "de"), ("en", "de"), ("en", "dis"), ("im", "ex"), ("in", "ex"),
                  ("over", "under"), ("pre", "post"), ("front", "back"), ("max", "min")]  # fmt: skip
OPPOSED_ENDS = [("in", "out"), ("on", "off"), ("ful", "less")]


class WordNet:
    def __init__(self, folder):
        self.words, self.synonyms, self.opposites, self.values = set(), defaultdict(set), defaultdict(set), set()
        counted = Path(folder, "cntlist.rev").read_text().splitlines()
        self.in_use = sorted({line.partition("%")[0] for line in counted})
        synsets = {}
        for part, letter in (("noun", "n"), ("verb", "v"), ("adj", "a"), ("adv", "r")):
            for line in Path(folder, f"data.{part}").read_text().splitlines():
                if line[0] != " ":
                    fields = line.partition(" | ")[0].split()
                    end = 4 + 2 * int(fields[3], 16)
                    lemmas = [re.sub(r"\(.*", "", word) for word in fields[4:end:2]]
                    pointers = [fields[at : at + 3] for at in range(end + 1, end + 1 + 4 * int(fields[end]), 4)]
                    synsets[letter, fields[0]] = lemmas, pointers
        terms = {
            key: {term(word) for word in lemmas if word.isalpha() and word.islower()}
            for key, (lemmas, _) in synsets.items()
        }

        def linked(key, symbol):
            return [(letter.replace("s", "a"), offset) for kind, offset, letter in synsets[key][1] if kind == symbol]

        self.capitalised = {
            part.lower()
            for lemmas, _ in synsets.values()
            for word in lemmas
            if word[0].isupper()
            for part in word.split("_")
        }
        for key, (lemmas, _) in synsets.items():
            self.words.update(word for word in lemmas if word.isalpha() and word.islower())
            # An adjective is opposed to all that is similar to its opposite.
            heads = [key, *linked(key, "&")[:1]]
            opposed = [other for head in heads for other in linked(head, "!")]
            opposed += [similar for other in opposed for similar in linked(other, "&")]
            for word in terms[key]:
                self.synonyms[word] |= terms[key]
                self.opposites[word].update(*(terms[other] for other in opposed))
            if any(synsets[other][0][0] in VALUE_CLASSES for other in linked(key, "@") + linked(key, "&")):
                self.values.add(term(lemmas[0].lower()))


# One number, colour or direction is no stand-in for another.
VALUE_CLASSES = {
    "digit",
    "large_integer",
    "cardinal",
    "ordinal",
    "chromatic_color",
    "achromatic_color",
    "cardinal_compass_point",
}


def term(word):
    return tokens.word_term(word)


def opposed_by_spelling(first, second):
    for a, b in ((first, second), (second, first)):
        if any(a == start + b for start in NEGATIONS):
            return True
        if any(a.startswith(x) and b == y + a[len(x) :] for x, y in OPPOSED_STARTS):
            return True
        if any(a.endswith(x) and b == a[: -len(x)] + y for x, y in OPPOSED_ENDS):
            return True
    return False


def software():
    """Its words, the names among them, and the pairs of short and long forms."""
    words, names, forms = [], set(), []
    for line in Path(__file__).with_name("software.txt").read_text().splitlines():
        if "=" in line and line[0] != "#":
            forms += permutations(map(term, line.split(" = ")), 2)
        elif line[0] != "#":
            words += [word.lstrip("^") for word in line.split()]
            names.update(term(word[1:]) for word in line.split() if word[0] == "^")
    return words, names, forms


def vocabulary(wordnet, software_words):
    """By term, up to three of its spellings: words of the model's own vocabulary, and those that WordNet saw in use."""
    cased = set(Path(hf_hub_download("google-bert/bert-base-cased", "vocab.txt")).read_text("utf-8").split())
    general = sorted(minilm.tokenizer.get_vocab(), key=minilm.tokenizer.token_to_id) + wordnet.in_use
    names = {word for word in general if word.title() in cased and word not in cased and word in wordnet.capitalised}
    allowed = set(map(term, wordnet.words)) - wordnet.values - set(map(term, MONTHS)) - COMMON
    general = [word for word in general if re.fullmatch("[a-z]{3,}", word) and term(word) in allowed]
    spellings = defaultdict(list)
    for word in software_words + [word for word in general if word not in names]:
        if word not in spellings[term(word)] and len(spellings[term(word)]) < 3:
            spellings[term(word)].append(word)
    return spellings


def vectors(spellings):
    words = sorted((word for group in spellings.values() for word in group), key=len)
    embedded = {}
    for at in range(0, len(words), 256):
        embedded.update(zip(words[at : at + 256], numpy.array(minilm.embed(words[at : at + 256]), "f"), strict=True))
    matrix = numpy.array([numpy.mean([embedded[word] for word in group], axis=0) for group in spellings.values()])
    matrix -= matrix.mean(axis=0)
    return matrix / numpy.linalg.norm(matrix, axis=1, keepdims=True)


def main(folder):
    wordnet, (software_words, names, forms) = WordNet(folder), software()
    spellings = vocabulary(wordnet, software_words)
    terms, matrix = list(spellings), vectors(spellings)
    places = {own: at for at, own in enumerate(terms)}
    technical = set(map(term, software_words))
    table = defaultdict(dict)
    rows = (row for start in range(0, len(terms), 1024) for row in matrix[start : start + 1024] @ matrix.T)
    for own, cosines in zip(terms, rows, strict=True):
        scored = {}
        against = matrix[[places[other] for other in wordnet.opposites[own] if other in places and other != own]]
        for at in numpy.argpartition(-cosines, 100)[:100]:
            other, cosine = terms[at], float(cosines[at])
            # `slowly` is no listed opposite of `fast`, but it is nearer to one than to `fast`.
            leans_against = len(against) and (against @ matrix[at]).max() > cosine + 0.1
            opposed = other in wordnet.opposites[own] or own in wordnet.opposites[other] or leans_against
            if (
                other == own
                or opposed
                or {own, other} <= names
                or opposed_by_spelling(spellings[own][0], spellings[other][0])
            ):
                continue
            if other in wordnet.synonyms[own] or {own, other} <= technical:
                cosine += SYNONYM_BONUS
            elif own[:3] == other[:3] and cosine < 0.6:  # the model likes words that merely start alike
                cosine -= SPELLING_PENALTY
            if cosine >= LEAST_COSINE:
                scored[other] = cosine
        most = TECHNICAL_NEIGHBOURS if own in technical else GENERAL_NEIGHBOURS
        for other in sorted(scored, key=scored.get, reverse=True)[:most]:
            table[own][other] = min(int((scored[other] - LEAST_COSINE) / 0.06), 8)
    for short, long in forms:
        inherited = (
            {other: max(nearness - 1, 0) for other, nearness in table[long].items() if other != short}
            if short not in spellings
            else {}
        )
        table[short] = inherited | table[short] | {long: 9}
    lines = [
        " ".join([own, *(f"{other}{nearness}" for other, nearness in sorted(near.items(), key=lambda pair: -pair[1]))])
        for own, near in sorted(table.items())
    ]
    Path(related.PATH).write_bytes((HEADER + "\n".join(lines) + "\n").encode())
    print(f"{len(lines):,} terms, {Path(related.PATH).stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1])
