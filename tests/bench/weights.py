"""Measure what each ranking weight earns: switch it off, and score the question sets again.

    weights.py DATA [NAME=VALUE[,NAME=VALUE]...]...

DATA holds locomo/, longmemeval/, cosqa-dev.json and KorQuAD_v1.0_dev.json. With no names, every signal of
`SWITCHED_OFF` is tried. Each line gives the change in every figure that moves by 0.002 or more.
"""

import gzip
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import score_recall

from memkraft import MemKraft
from memkraft.search.weights import WEIGHTS

sys.path.append(str(Path(__file__).parent.parent / "kit"))
from signals import SWITCHED_OFF

# The files, the step between questions, and enough hits for five distinct notes and 4,000 characters.
SETS = {
    "locomo": ("locomo/*.json", 1, 36),
    "observations": ("locomo/*.json", 1, 5),
    "cosqa": ("cosqa-dev.json", 1, 5),
    "longmemeval": ("longmemeval/*.gz", 1, 120),
    "squad": ("KorQuAD_v1.0_dev.json", 5, 8),
}


def corpora(data, scratch):
    for name, (pattern, every, depth) in SETS.items():
        for path in sorted(data.glob(pattern)):
            raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            notes, questions = score_recall.SETS[name](json.loads(raw))
            folder = Path(tempfile.mkdtemp(dir=scratch))
            for file, text in notes.items():
                (folder / file).write_text(text, encoding="utf-8")
            yield name, MemKraft(folder), questions[::every], depth


def figures(opened):
    marks = defaultdict(list)
    for name, memory, questions, depth in opened:
        for question in questions:
            hits = [(hit["file"], hit["snippet"]) for hit in memory.search(question.text, top_k=depth)]
            for measure, value in score_recall.score(question, hits).items():
                marks[f"{name} {measure}"].append(value)
    return {name: mean(values) for name, values in marks.items()}


def figures_with(opened, changes):
    vars(WEIGHTS).update(changes)
    try:
        return figures(opened)
    finally:
        vars(WEIGHTS).clear()


def parsed(argument):
    return {name: json.loads(value) for name, value in (pair.split("=") for pair in argument.split(","))}


with tempfile.TemporaryDirectory() as scratch:
    opened = list(corpora(Path(sys.argv[1]), scratch))
    usual = figures(opened)
    print({name: round(value, 3) for name, value in usual.items()}, flush=True)
    for changes in list(map(parsed, sys.argv[2:])) or [{name: value} for name, value in SWITCHED_OFF.items()]:
        moved = {name: value - usual[name] for name, value in figures_with(opened, changes).items()}
        shown = [f"{name} {change:+.3f}" for name, change in moved.items() if abs(change) >= 0.002]
        print(changes, ", ".join(shown) or "no change", flush=True)
