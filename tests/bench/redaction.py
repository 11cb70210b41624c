"""Measure redaction both ways: what it changes in text with no secrets, and what it catches.

    PYTHONPATH=. python3 tests/bench/redaction.py [--show] [FOLDER_OF_VAULTS]

The clean text is this Python's standard library, without its tests, and the markdown under the folder. The secrets
are made up, and stand in the model-labelled places of tests/kit/secret_samples.py. Speed is a ratio to finding words.
"""

import re
import sys
import sysconfig
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "kit"))

from secret_samples import CHOSEN, LIKELY, ORDINARY, SURE, random_values

from memkraft.text import secrets


def timed(work, texts):
    started = time.process_time()
    results = [work(text) for text in texts]
    return results, time.process_time() - started


def clean(label, paths, show):
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in paths]
    found, seconds = timed(secrets.find, texts)
    _, splitting = timed(lambda text: len(re.findall(r"\w+", text)), texts)
    size = f"{len(texts):,} files, {sum(map(len, texts)) / 1e6:.1f} M characters"
    print(f"{label}: {sum(map(len, found))} changes in {size}; {seconds / splitting:.1f}x the time of splitting")
    for path, text, spans in zip(paths, texts, found, strict=True) if show else ():
        for start, end, _ in spans:
            print(f"  {path.name}: {text[max(0, start - 40) : start]!r} {text[start:end][:60]!r}")


def main(arguments):
    library = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "dist-packages", "test", "tests", "idle_test"}
    modules = [path for path in sorted(library.rglob("*.py")) if left_out.isdisjoint(path.relative_to(library).parts)]
    clean("Standard library", modules, "--show" in arguments)
    for folder in (argument for argument in arguments if argument != "--show"):
        clean("Vaults", sorted(Path(folder).rglob("*.md")), "--show" in arguments)
    print(f"Look-alikes: {sum(bool(secrets.find(text)) for text in ORDINARY)} of {len(ORDINARY)} changed")
    for label, places, values in (("Random", SURE + LIKELY, random_values(2, 100)), ("Chosen", SURE, CHOSEN)):
        caught = [value not in secrets.redact(place.replace("§", value))[0] for place in places for value in values]
        print(f"{label} secrets: {sum(caught):,} of {len(caught):,} caught")


if __name__ == "__main__":
    main(sys.argv[1:])
