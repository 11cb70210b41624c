"""Search with no model: related words, other forms, questions about time or state, dates and templates."""

from pathlib import Path

import pytest
from support import files, put, run_cli, set_clock

from memkraft.search import related


def keep(mk, text, on=None, **more):
    if on:
        set_clock(mk, f"{on}T12:00:00+00:00")
    return mk.memory_save(text, scope="shop", evidence="Seen.", **more)["id"]


def found(mk, query, **options):
    return [hit["snippet"] for hit in mk.search(query, **options)]


def write(mk, *texts):
    for number, text in enumerate(texts):
        put(mk, f"{number}.md", text)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We use Postgres 16", "PostgreSQL"),
        ("We use PostgreSQL 16", "Postgres"),
        ("Call getUser first", "getUser"),
        ("Call get_user first", "getUser"),
        ("Hosted on GitHub", "GitHub"),
        ("Die Straße ist zu", "Straße"),
        ("İstanbul ofisi", "İstanbul"),
        ("Ο δρόμος έκλεισε", "Δρόμος"),
    ],
)
def test_letter_case_never_changes_the_answer(mk, text, query):
    write(mk, text, "The user has SQL on a hub.")
    answers = [mk.search(spelling) for spelling in (query, query.lower(), query.upper())]
    assert answers[0][0]["snippet"] == text
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize(
    "pair",
    [
        *("db database", "auth authentication", "config configuration", "repo repository", "env environment"),
        *("k8s kubernetes", "docs documentation", "prod production", "deps dependencies", "js javascript"),
    ],
)
def test_short_and_long_forms_find_each_other_below_an_exact_match(mk, pair):
    words = pair.split()
    write(mk, *(f"Lee owns the {word}." for word in words))
    for asked, other in (words, words[::-1]):
        assert found(mk, asked) == [f"Lee owns the {asked}.", f"Lee owns the {other}."]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Orders are kept in Postgres.", "what's the current database?"),
        ("The physician comes on Friday.", "doctor"),
        ("We purchased a kiln.", "what did we buy"),
        ("The automobile is in the yard.", "car"),
    ],
)
def test_a_related_word_finds_a_statement(mk, text, query):
    write(mk, text, "Bowls crack above cone ten.", "Lee likes green tea.")
    assert found(mk, query) == [text]


def test_explain_names_the_related_word(mk):
    write(mk, "Lee owns the db.")
    assert list(mk.search("database", explain=True)[0]["explain"]["related"].values()) == ["db"]
    assert "related: db for databas" in run_cli("search", "database", "--explain", "--dir", mk.base_dir).stdout


@pytest.mark.parametrize(
    "query", ["zebra migration season", "what is the capital of France", "qwzx", "chocolate cake recipe", "tennis"]
)
def test_a_query_with_no_real_match_returns_nothing(mk, query):
    write(mk, "Orders are kept in Postgres.", "Deploys go out on Tuesdays.", "Lee reviews every pull request.")
    assert found(mk, query) == []


@pytest.mark.parametrize(
    "pair",
    [
        *("enable disable", "increase decrease", "hot cold", "allow deny", "success failure", "minimum maximum"),
        *("buy sell", "import export", "encrypt decrypt", "public private", "upload download", "frontend backend"),
        *("monday tuesday", "january february", "john james", "london paris", "red blue", "three four"),
    ],
)
def test_opposites_and_names_do_not_stand_for_each_other(mk, pair):
    words = pair.split()
    write(mk, *(f"Zzz {word}." for word in words))
    for word in words:
        assert found(mk, word) == [f"Zzz {word}."]


def test_the_table_is_small_and_sorted():
    table = Path(related.PATH).read_bytes()
    lines = table.split(b"\n")
    assert len(table) <= 2_000_000
    assert lines.pop() == b"" and b"\r" not in table
    lines = [line for line in lines if not line.startswith(b"#")]
    assert lines == sorted(set(lines))
    entries = [line.decode().split() for line in lines]
    for term, *others in [*entries[::200], entries[-1]]:
        assert list(related.neighbours(term)) == [other[:-1] for other in others]


@pytest.mark.parametrize(
    "pair",
    [
        *("Rechnung Rechnungen", "فرن الفرن", "factura facturas", "servidor servidores", "journal journaux"),
        *("fattura fatture", "faktura faktury", "rekening rekeningen", "kitap kitaplar", "сервер серверы"),
        *("ספר הספר", "किताब किताबें", "δρόμος δρόμοι", "Vertrag Verträge", "Kunde Kunden", "Server Servern"),
    ],
)
def test_other_forms_of_a_word_are_found(mk, pair):
    words = pair.split()
    write(mk, *(f"{word} zzz" for word in words))
    for asked in words:
        assert sorted(found(mk, asked)) == sorted(f"{word} zzz" for word in words), asked


@pytest.fixture
def project(mk):
    """Today is Thursday, 13 March 2025."""
    ids = {"lesson": keep(mk, "Retries need a key.", "2025-02-03", kind="lesson")}
    ids["preference"] = keep(mk, "Tabs, never spaces.", "2025-02-04", kind="preference")
    ids["reversed"] = keep(mk, "Deploy on Mondays.", "2025-03-04", kind="decision")
    ids["last week"] = keep(mk, "Invoices are monthly.", "2025-03-05", kind="decision")
    mk.task_start("coupons", "Implement coupon codes", scope="shop")
    mk.task_complete("coupons", "Behind a flag")
    ids["this week"] = keep(mk, "Deploy on Fridays.", "2025-03-12", kind="decision", supersedes=ids["reversed"])
    mk.memory_save("A guess.", scope="shop", kind="lesson")
    mk.memory_save("Zebras bite.", scope="blog", kind="lesson", evidence="Seen.")
    set_clock(mk, "2025-03-13T09:00:00+00:00")
    mk.task_start("export", "Repair the export", scope="shop")
    names = {name: label for label, name in ids.items()}
    return lambda query: [names.get(hit["id"], Path(hit["file"]).stem) for hit in mk.search(query, scope="shop")]


@pytest.mark.parametrize(
    ("questions", "answer"),
    [
        (
            ["what lessons have we learned", "What have we learnt so far?", "lessons learned", "any lessons?"],
            ["lesson"],
        ),
        (["what are my preferences", "what does the user prefer"], ["preference"]),
        (["what did we decide", "recent decisions", "what decisions have we made"], ["this week", "last week"]),
        (["what did we decide last week", "지난주에 뭐 결정했어?"], ["last week"]),
        (
            [
                *("what is still open", "What's left to do?", "open tasks", "what's next", "what remains"),
                *("what is not done yet", "what isn't finished", "남은 작업 뭐야?", "还有什么任务未完成"),
            ],
            ["export"],
        ),
        (["what have we finished", "completed tasks", "which tasks are done", "what is done"], ["coupons"]),
        (
            ["what changed this week", "이번 주에 뭐 바뀌었어?", "这周有什么变化", "今週は何が変わった？"],
            ["export", "this week"],
        ),
        (["what happened yesterday", "what did we do on 12 March", "어제 뭐 했어?"], ["this week"]),
        (
            ["what did we do last time", "where did we leave off?", "where were we", "what's new"],
            ["export", "this week", "coupons", "last week", "preference", "lesson"],
        ),
        (["what happened in 2019"], []),
    ],
    ids=lambda value: str(value[:1]),
)
def test_questions_about_a_time_a_state_or_a_kind(project, questions, answer):
    def same(given):
        return sorted(given) == sorted(answer) and given[:1] == answer[:1]

    assert {question: given for question in questions if not same(given := project(question))} == {}


def test_a_question_with_a_topic_is_a_search(project):
    assert project("what did we decide about invoices")[0] == "last week"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We use Go.", "what do we use Go for"),
        ("Use make for builds.", "what do we make"),
        ("Sessions expire hourly.", "what are our sessions"),
        ("Sessions expire hourly.", "where do we save sessions"),
        ("Updates need a restart.", "what do I need to update"),
        ("The status page is at /health.", "where is the new status page"),
        ("Next is our web framework.", "what is Next"),
    ],
)
def test_an_everyday_word_can_be_the_topic(mk, text, query):
    keep(mk, text, "2025-01-01")
    for day in range(2, 8):
        keep(mk, f"Bowl {day} cracked.", f"2025-01-0{day}")
    assert found(mk, query)[0] == text


def test_the_last_conversation_answers_what_we_did_last_time(mk):
    talk = [{"role": "user", "content": "Mend the export."}, {"role": "assistant", "content": "Mended."}]
    mk.episode_add("talk", talk, scope="shop")
    assert [hit["kind"] for hit in mk.search("what did we do last time")] == ["episode"]


@pytest.mark.parametrize(
    ("path", "head"),
    [
        ("2025_05_17.md", ""),
        ("2025/05/17.md", ""),
        ("journals/2025.05.17.md", ""),
        ("Daily/2025/05/2025-05-17 Saturday.md", ""),
        ("a.md", "---\ncreated: 17.05.2025\n---\n"),
        ("a.md", "---\ndate: May 17, 2025\n---\n"),
    ],
)
def test_a_note_is_dated_by_its_path_or_its_properties(mk, path, head):
    put(mk, path, f"{head}Fired the kiln.\n")
    put(mk, "2025-01-02.md", "Fired the kiln.\n")
    assert files(mk.search("kiln on 17 May 2025"))[0] == path
    assert files(mk.search("what happened on 17 May 2025")) == [path]


def test_a_day_is_the_folders_own(mk):
    put(mk, ".memkraft/config.json", '{"format": 1, "timezone": "Asia/Seoul", "utc_offset": "+09:00"}')
    put(mk, "memories/shop/a.md", "---\nid: m-0123456789\nscope: shop\ncreated: 2024-06-01T16:30:00Z\n---\nFired.\n")
    assert [len(mk.search(f"what happened on {day} June 2024")) for day in (1, 2)] == [0, 1]
    assert mk.memory_list(since="2024-06-02")["total"] == 1
    assert "2024-06-02" in mk.project_brief("shop")


@pytest.mark.parametrize(
    ("folder", "settings"),
    [
        ("Templates", {}),
        ("99 - templates", {}),
        ("Meta/Vorlagen", {"templates.json": '{"folder": "Meta/Vorlagen"}'}),
        ("Forms", {"plugins/templater-obsidian/data.json": '{"templates_folder": "/Forms/"}'}),
    ],
)
def test_templates_rank_below_real_notes(mk, folder, settings):
    for name, text in {"app.json": "{}", **settings}.items():
        put(mk, f".obsidian/{name}", text)
    put(mk, f"{folder}/Project.md", "# {{title}}\n\n## How to deploy\n\nHow do I deploy?\n")
    put(mk, "Shop.md", "Run the migrations, then deploy from the main branch with the script.\n")
    assert files(mk.search("how do I deploy")) == ["Shop.md", f"{folder}/Project.md"]


def test_a_template_is_no_recent_event(mk):
    put(mk, "Templates/Project.md", "Describe the project.\n")
    put(mk, "Shop.md", "We sell bowls.\n")
    assert files(mk.search("what did we do last time")) == ["Shop.md"]


def test_an_editors_excluded_files_are_left_out_and_its_damaged_settings_are_not_ours(mk):
    put(mk, ".obsidian/app.json", '{"userIgnoreFilters": ["Archive/", "/draft-\\\\d+/", "/(/", 5]}')
    put(mk, ".obsidian/templates.json", "{")
    for path in ("Archive/a.md", "notes/draft-12.md", "notes/draft.md"):
        put(mk, path, "Kiln.\n")
    assert files(mk.search("kiln")) == ["notes/draft.md"]
