import random

import pytest
from support import files, put, set_clock

from memkraft import InvalidInputError

DECOYS = [
    "오늘 날씨가 좋다", "今天的天气很好", "きょうはいい天気です", "LOT of heat at max, v3 and 2.1",
    "the shed has a kiln and a py",
    "LOT-0072 0071 max_size heat_map v3.2.2 shed/oven.py", "user id lookup by get",
    "Сегодня хорошая погода", "C is fast",
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "queries"),
    [
        ("토스페이먼츠로 결제한다", ["토스페이먼츠", "결제를"]),
        ("집에서 API를 고쳤다", ["집", "api"]),
        ("明天检查窑炉温度", ["窑炉", "窑炉 价格", "窑"]),
        ("来週データベースを移行します", ["データベース", "移行する", "ﾃﾞｰﾀﾍﾞｰｽ"]),
        ("พรุ่งนี้ตรวจเตาเผา", ["เตาเผา"]),
        ("किताब मेज़ पर है", ["किताब"]),
        ("Le café de l’équipe à Łódź, Straße 5", ["cafe", "EQUIPE", "lodz", "strasse"]),
        ("Перенесли базу данных на новый сервер ещё вчера", ["база", "серверы", "еще"]),
        ("retries on deploy", ["deploying retry", "deployment"]),
        ("She bought two knives and taught the children", ["buy knife", "teaching child"]),
        ("LOT-0071 max_heat v3.2.1 shed/kiln.py", ["LOT-0071", "max_heat", "v3.2.1", "shed/kiln.py", "kiln.py"]),
        ("call getUserById() from C++ or C#", ["getUserById", "getuserbyid", "C++", "c#"]),
        ("The Who played 🎸", ["the who", "🎸"]),
    ],
)
def test_found_first_in_any_language(mk, text, queries):
    for number, decoy in enumerate(DECOYS):
        put(mk, f"decoy{number}.md", decoy)
    put(mk, "wanted.md", text)
    for query in queries:
        assert [(hit["file"], hit["snippet"]) for hit in mk.search(query, top_k=1)] == [("wanted.md", text)], query


@pytest.mark.parametrize(
    "query",
    [
        '"',
        "a AND",
        "NEAR(",
        "*",
        "",
        "  ",
        "'; DROP TABLE files; --",
        "\0",
        "%_\\",
        "0000-00-00 on 31 February 9999",
        "@2020-01",
    ],
)
def test_a_query_is_text_never_syntax(mk, query):
    put(mk, "n.md", "---\ndate: 2020-01-02\n---\nwalrus")
    assert files(mk.search(query, fuzzy=True)) in ([], ["n.md"])
    assert files(mk.search(f"walrus {query}")) == ["n.md"]


def test_hits_are_verbatim_passages_with_their_lines(mk):
    long = " ".join(f"Sentence {n} has a walrus in it." for n in range(60))
    text = "---\ntopic: walrus\n---\n# Title\n\nA walrus\non two lines.\n\n"
    text += f"- walrus item\n- other item\n\n```\nwalrus()\n\nx\n```\n{long}\n"
    put(mk, "dir/n.md", text)
    hits = sorted(mk.search("walrus", top_k=50), key=lambda hit: hit["line"])
    assert [(hit["line"], hit["snippet"]) for hit in hits[:4]] == [
        (2, "topic: walrus"), (6, "A walrus\non two lines."), (9, "- walrus item"), (12, "```\nwalrus()\n\nx\n```"),
    ]  # fmt: skip
    assert sum(len(hit["snippet"]) + 1 for hit in hits[4:]) == len(long) + 1
    assert all(len(hit["snippet"]) <= 800 and hit["snippet"].endswith("it.") for hit in hits[4:])
    assert {(hit["id"], hit["match"], hit["tier"], hit["status"]) for hit in hits} == {
        ("dir/n.md", "n", "recall", "confirmed")
    }


def test_names_titles_and_aliases_find_a_note(mk):
    put(mk, "Kevin Walrus.md", "---\naliases: [Tusker]\n---\nWrites essays.")
    put(mk, "guests.md", "Kevin Walrus came, and Kevin Walrus left.")
    put(mk, "Episode 5 Kevin Walrus.md", "With Kevin Walrus.")
    put(mk, "Empty Seal.md", "")
    assert mk.search("kevin walrus")[0]["snippet"] == mk.search("tusker")[0]["snippet"] == "Writes essays."
    assert files(mk.search("seal")) == ["Empty Seal.md"]


def test_an_answer_is_found_by_its_question_or_heading(mk):
    put(mk, "faq.md", "How do we rotate keys?\n\nRun the vault job.\n\nUnrelated.\n\n## Backups\n\nNightly at two.")
    assert "Run the vault job." in [hit["snippet"] for hit in mk.search("rotate keys")]
    assert {hit["snippet"] for hit in mk.search("backups")} == {"## Backups", "Nightly at two."}


def test_dates_and_speakers_in_the_query_count(mk):
    set_clock(mk, "2024-06-12T12:00+00:00")
    for day in ("2024-03-05", "2024-05-20", "2024-06-11"):
        put(mk, f"log {day}.md", "Ops: We fixed the pump.\n\nDev: We fixed the pump.\n\nOps: Good.\n\nDev: Bye.")
    for query, day in (
        ("on 20 May 2024", "05-20"),
        ("in March", "03-05"),
        ("yesterday", "06-11"),
        ("2024년 5월", "05-20"),
    ):
        assert mk.search(f"pump {query}")[0]["file"] == f"log 2024-{day}.md"
    assert [mk.search(f"what did {who} fix")[0]["snippet"][:3] for who in ("Ops", "Dev")] == ["Ops", "Dev"]


def test_core_beats_archival_only_among_near_equals(mk):
    for name, tier, text in (
        ("x", "archival", "kiln"),
        ("y", "recall", "kiln"),
        ("z", "core", "kiln"),
        ("w", "archival", "kiln glaze"),
    ):
        put(mk, f"{name}.md", f"---\ntier: {tier}\n---\n{text}")
    assert files(mk.search("kiln glaze")) == ["w.md", "z.md", "y.md", "x.md"]


def test_only_current_facts_are_found_unless_as_of(mk):
    mk.fact_add("Billing", "db", "MySQL", valid_from="2020-01-01")
    mk.fact_add("Billing", "db", "Postgres", valid_from="2024-01-01")
    mk.fact_add("Billing", "db", "Spanner", valid_from="2090-01-01")

    def found(query, **more):
        return [hit["snippet"] for hit in mk.search(query, **more)]

    assert (found("billing"), found("mysql"), found("billing db", as_of="2021")) == (
        ["db: Postgres"],
        [],
        ["db: MySQL"],
    )
    set_clock(mk, "2091-01-01T00:00+00:00")
    assert found("billing") == ["db: Spanner"]


def test_tasks_and_working_memory_are_found_as_they_are_now(mk):
    mk.task_start("t", "Feed the walrus")
    mk.agent_save("a", {"pet": "seal"})
    mk.agent_save("a", {"pet": "walrus"})
    assert sorted(hit["kind"] for hit in mk.search("walrus")) == ["agent", "task"] and mk.search("seal") == []


@pytest.mark.parametrize("typo", ["kuberetes", "kubrenetes", "kuberrnetes", "kubernates", "сервир"])
def test_fuzzy_forgives_one_slip(mk, typo):
    put(mk, "n.md", "kubernetes сервер")
    assert (mk.search(typo), files(mk.search(typo, fuzzy=True))) == ([], ["n.md"])


def test_top_k_only_cuts_one_ranking_and_filters_come_first(mk):
    rng, words = random.Random(0), ["kiln", "glaze", "clay", "fire", "shelf", "cone", "slip"]
    for n in range(150):
        put(mk, f"a/n{n}.md", "\n\n".join(" ".join(rng.choices(words, k=rng.randint(2, 9))) for _ in range(3)))
    put(mk, "b/faint.md", "---\ntier: archival\nscope: s\ntags: t\n---\nclay " + "filler " * 90)
    whole = mk.search("kiln glaze clay", top_k=10_000)
    assert len(files(whole)) == 150
    assert [hit["score"] for hit in whole] == sorted((hit["score"] for hit in whole), reverse=True)
    for size in (0, 1, 7, 21, 100):
        assert mk.search("kiln glaze clay", top_k=size) == whole[:size]
    for narrow in ({"folder": "b"}, {"tier": "archival"}, {"tags": ["#T"]}):
        assert files(mk.search("kiln glaze clay", top_k=1, **narrow)) == ["b/faint.md"]
    assert "b/faint.md" not in files(mk.search("clay", scope="other", top_k=999))


def test_ties_go_by_path(mk):
    for n in range(100, 200):
        put(mk, f"n{n}.md", "walrus")
    assert files(mk.search("walrus", top_k=70)) == [f"n{n}.md" for n in range(100, 170)]


def test_the_explanation_adds_up_to_the_score(mk):
    put(mk, "kiln.md", "# Glaze\n\nOwner: the kiln glaze team.\n\nMore glaze, team.")
    put(mk, "other.md", "glaze team")
    mk.decay_apply("kiln")
    for hit in mk.search("kiln glaze owner", explain=True):
        form, tier, decay = hit["explain"]["factors"].values()
        assert sum(hit["explain"]["parts"].values()) * form * tier * decay == pytest.approx(hit["score"], rel=0.01)


@pytest.mark.parametrize("bad", [{"query": None}, {"top_k": -1}, {"tier": "hot"}, {"as_of": "soon"}, {"tags": [1]}])
def test_bad_arguments_are_refused(mk, bad):
    with pytest.raises(InvalidInputError):
        mk.search(**{"query": "x"} | bad)
