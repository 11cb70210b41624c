"""Seeded awkward texts and JSON values."""

PIECES = [
    *"ab 1:#-[]{}\"'\\,|>`~!&*%@.\n\t\r\0\x85\u2028\ufeffé한😀",
    "<!--",
    "-->",
    "[[",
    "]]",
    "---",
    ": ",
    "null",
    "1.10",
    "no",
]


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(8)))


def value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind < 4:
        return [text(rng), text(rng), rng.choice([True, False, 0, -7, 1.5, 1e30, 10**40]), text(rng)][kind]
    items = [rng.choice([None, value(rng, depth + 1)]) for _ in range(rng.randrange(3))]
    return items if kind == 4 else {text(rng): item for item in items}
