"""Our frontmatter reader against PyYAML. MEMKRAFT_TEST_VAULTS may name a folder of real vaults to add."""

import os
import random
from pathlib import Path

import pytest
from random_values import value

from memkraft.markdown import frontmatter
from memkraft.markdown.document import decode

yaml = pytest.importorskip("yaml")

BLOCKS = [
    "a: 1 # c\nb: x#y\nc: http://h:80/p\nd:\ne: ~\nf: 'it''s'\ng: \"\\u00e9\\n\"\n'h i': true",
    "l:\n- a\n-   b: 1\n    c: [2, {d: e}]\n- - x\n  - y\n-\n# comment\nm:\n  n:\n  - o\n  p: q",
    "a: |\n  one\n    two\n\n  # three\nb: >-\n  x\n  y\n\n  z\nc: |+\n  k\n\nd: plain\n  goes on",
    'a: [x,\n  "y, z", # c\n  ]\nb: {k: v, j}\nc: "two\n  lines"\nd: [[Wiki Link]]',
]


def same(ours, node):
    """Scalars that we keep as text (dates, `1.10`, `yes`) must be the text that was written."""
    if isinstance(node, yaml.SequenceNode):
        return isinstance(ours, list) and len(ours) == len(node.value) and all(map(same, ours, node.value))
    if isinstance(node, yaml.MappingNode):
        theirs = {key.value: item for key, item in node.value}
        return isinstance(ours, dict) and list(ours) == list(theirs) and all(map(same, ours.values(), theirs.values()))
    return ours == (node.value if isinstance(ours, str) else yaml.constructor.SafeConstructor().construct_object(node))


@pytest.mark.parametrize("block", BLOCKS)
def test_written_by_hand(block):
    assert same(frontmatter.parse(f"---\n{block}\n---\n").properties, yaml.compose(block + "\n"))


def test_pyyaml_reads_what_we_write():
    rng = random.Random(1)
    for _ in range(500):
        properties = {"k": value(rng)}
        assert yaml.safe_load(frontmatter.block(properties)[4:-4]) == properties


@pytest.mark.skipif(not os.environ.get("MEMKRAFT_TEST_VAULTS"), reason="MEMKRAFT_TEST_VAULTS is not set")
def test_real_vaults():
    compared = 0
    for path in Path(os.environ["MEMKRAFT_TEST_VAULTS"]).rglob("*.md"):
        text = decode(path.read_bytes(), path.name).text
        parsed = frontmatter.parse(text)
        block = "".join(text.splitlines(keepends=True)[1 : max(parsed.body_line - 1, 0)])
        try:
            if not yaml.safe_load(block):
                continue
        except yaml.YAMLError:  # templates with {{placeholders}}
            continue
        assert same(parsed.properties, yaml.compose(block)) and not parsed.problems, path
        compared += 1
    assert compared
