"""The short cuts in making terms change no result."""

import random

from memkraft.text import tokens


def test_a_chunk_gives_the_terms_that_the_full_analysis_does():
    rng = random.Random(0)
    pieces = ["kiln", "glazes", "the", "Oak", "3d", "2026", "-", "_", ".", "/", "[[", "]]", "(", ",", "+", "'", "é"]
    for _ in range(3000):
        chunk = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        assert tokens.terms(chunk) == [term for term in tokens._analyse(chunk) if term], chunk
