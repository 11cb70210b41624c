"""A ranking by words and by meaning together: the best passages by either are scored again by both."""

from collections.abc import Iterator
from itertools import islice

from memkraft.index.vectors import key_of
from memkraft.search.ranking import Ranked, Ranking, newer_first
from memkraft.search.vectors import Meaning
from memkraft.search.weights import WEIGHTS


def _by_meaning(ranking: Ranking, meaning: Meaning) -> list[Ranked]:
    """The nearest passages that the request lets through. A narrow filter makes it look further."""
    count = WEIGHTS.blended_by_meaning
    while True:
        places = [(place >> 16, key) for place, key in meaning.closest(count)]
        rows = {row.number: row for row in ranking.rows({number for number, _ in places})}
        places = [place for place in places if place[0] in rows][: WEIGHTS.blended_by_meaning]
        if len(places) >= WEIGHTS.blended_by_meaning // 3 or count >= len(meaning):
            break
        count *= 8
    wanted = set(places)
    passages = ranking.unscored([rows[number] for number in {number for number, _ in places}])
    return [passage for passage in passages if (passage.row.number, key_of(passage.text)) in wanted]


def _share_of_words(passage: Ranked) -> float:
    """A model is best on one short statement. On long notes words and their context do better."""
    length = min(passage.contents.size() / WEIGHTS.long_note_terms, 1.0)
    return WEIGHTS.words_in_statement + (WEIGHTS.words_in_long_note - WEIGHTS.words_in_statement) * length


def blended(ranking: Ranking, meaning: Meaning) -> Iterator[Ranked]:
    by_words = iter(ranking)
    first = list(islice(by_words, WEIGHTS.blended_by_words))
    passages = {(passage.path, passage.at): passage for passage in [*_by_meaning(ranking, meaning), *first]}
    keys = {place: key_of(passage.text) for place, passage in passages.items()}
    nearness = meaning.nearness(list(keys.values()))
    best_score = (first[0].score if first else 0.0) or 1.0
    best_nearness = max([*nearness.values(), WEIGHTS.convincing_nearness])
    found = []
    for place, passage in passages.items():
        near = nearness.get(keys[place])
        by_own_words = passage.score / best_score
        if not passage.score and (near or 0.0) < WEIGHTS.least_nearness:
            continue
        by_meaning = by_own_words if near is None else near / best_nearness * passage.tier * passage.decay
        share = _share_of_words(passage)
        score = best_score * (share * by_own_words + (1 - share) * by_meaning)
        found.append(passage.with_score(score)._replace(nearness=near))
    seen_tasks: set[str] = set()
    for passage in sorted(newer_first(found)):
        if passage.path not in seen_tasks:
            seen_tasks.update([passage.path] if passage.row.kind == "task" else [])
            yield passage
    shown = {(passage.path, passage.at) for passage in found}
    yield from (
        passage for passage in by_words if (passage.path, passage.at) not in shown and passage.path not in seen_tasks
    )
