import base64
import json
import random
import string

import pytest
from secret_samples import CHOSEN, HARMLESS, LIKELY, ORDINARY, SURE, UNNAMED, random_values

from memkraft import MemKraft, MemKraftWarning
from memkraft.text import secrets

NOISE = random_values(seed=1, count=12)
BEGIN, END = (f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize("place", SURE + LIKELY)
def test_the_secret_goes_and_the_text_around_it_stays(place):
    for value in NOISE + CHOSEN * (place in SURE):
        cleaned, kinds = secrets.redact(place.replace("§", value))
        assert cleaned == place.replace("§1", "§").replace("§", f"[REDACTED:{''.join(kinds)}]"), value
        assert secrets.find(cleaned) == []


def noise(length, seed=0, signs=""):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits + signs, k=length))


@pytest.mark.parametrize("place", UNNAMED)
def test_a_long_random_token_goes_whoever_issued_it(place):
    for token in (noise(32), noise(40).lower(), f"gsk_{noise(52)}", f"SG.{noise(22)}.{noise(43, 1)}"):
        assert secrets.redact(place.replace("§", token))[0] == place.replace("§", "[REDACTED:token]")


@pytest.mark.parametrize("signs", ["", "+/", "-_"])
def test_few_random_tokens_slip_through(signs):
    assert sum(not secrets.find(noise(40, seed, signs)) for seed in range(500)) < 15


@pytest.mark.parametrize("place", ["here's the key: §", "const stripeKey = '§'", "my key is §"])
def test_a_hexadecimal_token_goes_where_it_is_called_a_key(place):
    token = random.Random(0).randbytes(16).hex()
    assert token not in secrets.redact(place.replace("§", token))[0]


@pytest.mark.parametrize("place", HARMLESS)
def test_a_random_id_hash_or_address_stays(place):
    assert secrets.find(place.replace("§", noise(43))) == []


def test_encoded_data_stays():
    data = random.Random(0).randbytes(600)
    assert secrets.find(base64.b64encode(data).decode()) == secrets.find(base64.encodebytes(data).decode()) == []


def test_a_random_id_can_name_something_and_outlasts_an_export(mk, tmp_path):
    room, agent = noise(44), noise(44, 1)
    mk.task_start("t", "Plan the trip", channel_id=room, agent=agent)
    mk.channel_save(room, {"thread_id": agent})
    mk.fact_add("Budget", "drive id", room)
    mk.export(tmp_path / "all.jsonl")
    copy = MemKraft(tmp_path / "copy")
    assert copy.import_from(tmp_path / "all.jsonl")["redacted"] == []
    assert copy.channel_load(room)["thread_id"] == agent
    assert [fact["value"] for fact in copy.fact_values("Budget", "drive id")] == [room]
    assert [found for found in copy.doctor()["findings"] if found["code"] == "secret"] == []


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert secrets.redact(text) == (text, [])


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("password: §", f"{NOISE[0]},{NOISE[1]}"),
        ("password: §", f"{NOISE[0]};x(y"),
        ("DB_PASSWORD=§", "sword" + "fish"),
        ("DB_PASSWORD=§", "$" + NOISE[0]),
        ('passphrase = "§"', "purple kiln staple"),
        ('{"password": "§"}', 'a1\\"b2 c3'),
        ("API_TOKEN=§ next", NOISE[0] * 50),
        ("API_TOKEN=§", f"ya29.{NOISE[0]}"),
    ],
)
def test_the_whole_of_an_awkward_value_goes(place, value):
    assert secrets.redact(place.replace("§", value))[0] == place.replace("§", "[REDACTED:password]")


GONE = "[REDACTED:password]"
IN_JSON = [
    ({"name": "password", "value": "hunter" + "2-x9"}, {"name": "password", "value": GONE}),
    ({"name": "DB_PASSWORD", "value": 12345678}, {"name": "DB_PASSWORD", "value": GONE}),
    ({"password": 12345678, "n": 12345678}, {"password": GONE, "n": 12345678}),
    ([{"db": {"password": 12345678}}, {"n": 1}, 2], [{"db": {"password": GONE}}, {"n": 1}, 2]),
]


@pytest.mark.parametrize(("given", "kept"), IN_JSON)
@pytest.mark.parametrize("separators", [None, (",", ":")])
def test_json_loses_its_secret_and_stays_json(given, kept, separators):
    text = json.dumps(given, separators=separators)
    assert json.loads(secrets.redact(text)[0]) == kept
    assert json.loads(json.loads(secrets.redact(json.dumps(text))[0])) == kept


@pytest.mark.parametrize(("given", "kept"), IN_JSON)
def test_a_stored_value_loses_the_same(mk, given, kept):
    with pytest.warns(MemKraftWarning):
        mk.agent_save("a", {"login": given})
    assert mk.agent_load("a")["login"] == kept


def test_a_stored_value_that_is_only_about_a_secret_stays(mk):
    given = {"password_iterations": 600000, "has_password": True, "token": 12345678, "max_tokens": 200000}
    given["step"] = {"name": "Password reset", "value": "ticket-1234"}
    mk.agent_save("a", {"settings": given})
    assert mk.agent_load("a")["settings"] == given


def test_a_password_that_only_starts_with_digits_goes_whole():
    assert secrets.redact("password=1234},abc9 next")[0] == f"password={GONE} next"


@pytest.mark.parametrize("escape", ["\\n", "\\t", "%3D", "\\u003d", "\x1b[32m", "키는"])
@pytest.mark.parametrize("token", ["ghp_" + "a1" * 18, "sk-" + "Z9" * 20, "AKIA" + "A1" * 8])
def test_a_token_is_found_after_an_escape(escape, token):
    assert token not in secrets.redact(f"log line{escape}{token}")[0]


def test_a_private_key_is_found_however_it_was_pasted():
    lines = [BEGIN, *[(NOISE[0] * 4)[:64]] * 3, END]
    numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines))
    encrypted = "\n".join([BEGIN, "Proc-Type: 4,ENCRYPTED", "", *lines[1:-1]])
    for text in (json.dumps("\n".join(lines)), json.dumps("\n".join(lines[:-1])), numbered, encrypted):
        assert NOISE[0] not in secrets.redact(text)[0]


def test_a_key_gives_its_value_away_only_if_that_could_be_a_secret():
    for key in ("db_password", "API_TOKEN", "clientSecret", "api key", "password_prod"):
        assert secrets.is_secret_pair(key, NOISE[0]) and secrets.is_secret_pair(key, CHOSEN[0])
    for pair in (("first_pass", "2030-03-04"), ("password", "in the vault"), ("token_id", NOISE[0]), ("key", NOISE[0])):
        assert not secrets.is_secret_pair(*pair)


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        "token=",
        "key",
        "password ",
        'secret="',
        "curl ",
        "curl -u ",
        "mysql ",
        "\\neyJ",
        BEGIN + "a" * 40,
        "pwd=a(",
        "aB3",
        "key of ",
    ],
)
def test_a_flood_of_near_misses_is_read_to_its_end(unit):
    token = "ghp_" + "a1" * 18
    assert token not in secrets.redact(unit * (2**18 // len(unit)) + "\n" + token)[0]
