"""all-MiniLM-L6-v2, as a function and behind a server. The statements and questions are model-written."""

import pytest
from embedding_kit import serving
from support import told

from memkraft import MemKraft

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::memkraft.errors.MemKraftWarning")]

ANSWERS = {
    "how do customers pay?": "Checkout goes through Stripe.",
    "any dietary restrictions?": "Lee is vegan and allergic to peanuts.",
    "where is the site hosted?": "Everything runs on two AWS servers in Frankfurt.",
    "what pet does she have?": "Kim adopted a labrador puppy.",
    "how should source code be formatted?": "Indent with tabs, never spaces.",
}


@pytest.fixture(scope="module")
def embed():
    """Wider than a test, so that the model is cached in the real cache folder and downloaded once."""
    for package in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(package)
    import minilm

    return minilm.embed


@pytest.fixture(params=["function", "server"])
def mk(request, tmp_path, embed, monkeypatch):
    with serving(embed, monkeypatch):
        memory = MemKraft(tmp_path / "memory", embed=embed if request.param == "function" else None)
        with memory.batch():
            for text in ANSWERS.values():
                memory.memory_save(text, scope="shop", evidence="Seen.")
        assert memory.embed_pending() == {"embedded": len(ANSWERS), "passages": len(ANSWERS)}
        yield memory


def test_questions_in_other_words_find_their_answers(mk):
    first = {question: [hit["snippet"] for hit in mk.search(question, top_k=1)] for question in ANSWERS}
    assert first == {question: [answer] for question, answer in ANSWERS.items()}


def test_an_unrelated_question_finds_nothing(mk):
    for question in ("when did the Roman empire fall?", "explain photosynthesis"):
        assert mk.search(question) == []
        assert told(mk, "prompt", "shop", prompt=question) == ""


def test_a_reversal_in_other_words_is_the_nearest(mk):
    saved = mk.memory_save("Card payments moved to PayPal.", scope="shop", evidence="Seen.")
    assert saved["nearest"][0]["text"] == "Checkout goes through Stripe."
    mk.memory_supersede(saved["id"], saved["nearest"][0]["id"])
    assert [hit["id"] for hit in mk.search("how do customers pay?")] == [saved["id"]]
