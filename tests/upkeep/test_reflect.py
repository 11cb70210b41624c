"""`reflect` proposes only what a person would act on."""

import os
import time

import pytest
from support import put

TEXT = "Wedge the clay, centre it on the wheel, and pull the walls up slowly."


def kinds(mk, *memories):
    for text in memories:
        mk.memory_save(text, scope="s", status="confirmed")
    return [proposal["kind"] for proposal in mk.reflect()["proposals"]]


@pytest.mark.parametrize(
    "pair",
    [
        ("Keep the freezer at -18 degrees", "Keep the freezer at 18 degrees"),
        ("The timeout is 30 seconds when load is high", "The timeout is 60 seconds when load is high"),
        ("3 retries are allowed for each webhook", "5 retries are allowed for each webhook"),
        ("운영 서버의 제한 시간은 30초", "운영 서버의 제한 시간은 60초"),
    ],
)
def test_one_number_that_differs_is_a_contradiction(mk, pair):
    assert kinds(mk, *pair) == ["contradiction"]


@pytest.mark.parametrize(
    "pair",
    [
        ("Palvelin päivitetään aina perjantaina illalla", "Palvelin ei päivitetään aina perjantaina illalla"),
        ("Alert when free disk space < 10 GB", "Alert when free disk space > 10 GB"),
        ("Admins can delete archived projects", "Only admins can delete archived projects"),
        ("The staging database is Postgres 16", "The production database is Postgres 16"),
        ("The retry limit for uploads is 30", "The retry limit for downloads is 30"),
        ("Server 1 listens on port 80 for web traffic", "Server 2 listens on port 80 for web traffic"),
        ("Squash merges are allowed on main", "Squash merges are not allowed on release"),
        ("Backups happen every night at the depot", "Backups occur every night at the depot"),
        ("Ana is allergic to walnuts", "Ana is allergic to shellfish"),
        ("The team speaks Korean", "The team speaks French"),
        ("Reviews go to Kim and Lee", "Reviews go to Lee and Kim"),
        ("The nightly backup works.", "The nightly backup works?"),
    ],
)
def test_statements_that_may_both_be_needed_are_left_alone(mk, pair):
    assert kinds(mk, *pair) == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Throwing.md": TEXT, "Throwing 1.md": TEXT.replace(", and", ",\nand")}, ["duplicate"]),
        ({"2031-03-04.md": TEXT, "2031-03-05.md": TEXT}, []),
        ({"Bowl.md": f"---\nclay: red\n---\n{TEXT}", "Vase.md": f"---\nclay: white\n---\n{TEXT}"}, []),
        ({"Bowl.md": f"{TEXT}\n```\nx = 1\n```", "Vase.md": f"{TEXT}\n```\nx = -1\n```"}, []),
        ({"Bowl.md": TEXT, "90 Templates/Pot.md": TEXT, "90 Templates/Jar.md": TEXT}, []),
    ],
)
def test_notes_are_duplicates_only_if_all_they_say_is_the_same(mk, files, expected):
    for path, text in files.items():
        put(mk, path, text)
    assert kinds(mk) == expected


def test_an_old_note_that_others_link_to_is_not_proposed_for_decay(mk):
    for name in ("linked.md", "alone.md", "Templates/Day.md"):
        os.utime(put(mk, name, "feldspar"), (time.time() - 200 * 86400,) * 2)
    put(mk, "diary.md", "See [[linked]].")
    assert [proposal["ids"] for proposal in mk.reflect()["proposals"]] == [["alone.md"]]
