"""Awkward names, texts and values, for the adapters' tests."""

NAMES = [
    *("notes", "Notes", "NOTES", "notes.md", "notes.MD", "notes.md.md", "notes.txt", "notes.txt.md", ".md", ".hidden"),
    *("a b", "a-b", "a  b", " a", "a ", "a.", "...", "a#b", "[[a]]", "a|b", "a:b", "a\\b", "..\\up", "%2e%2e", "*"),
    *("con", "é", "e\u0301", "ß", "ss", "메모", "🙂", "a\nb", "x--1", "1", "true", "n" * 300, "n" * 301),
]
TEXTS = [
    *("", "\n", "\n\n", " ", "no final newline", "one\n", "two\n\n", "\ufeffmark", "\ttab\u2028line\x85"),
    *("---", "---\n", "---\n---\n", "---\nscope: other\nstatus: tentative\ntier: core\n---\nBody\n", "scope: x\n---\n"),
    *("<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n", " <<<<<<< x\n=======", "```\n<<<<<<< x\n=======\n```"),
    *("a\r\nb\r\n", "a\rb\r", "a\r \nb\r  \n", "mixed\r\n\n\r\r\n", "<!-- x -->", "\"'\\n", "# Title\n[[Link]] #tag"),
]
SECRET = "ghp_" + "a1B2" * 9


def json_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 0:
        return rng.choice([None, True, False, 0, 1, -7, 1.0, 0.1, -0.0, 1e-7, 1e22, 2**70])
    if kind < 3:
        return rng.choice([*NAMES, *TEXTS, "null", "1.10", "2026-01-02", "~", "a\0b", "a, b", "{a: 1}", "a #b"])
    if kind == 3:
        return [json_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {rng.choice(["", *NAMES]): json_value(rng, depth + 1) for _ in range(rng.randrange(3))}
