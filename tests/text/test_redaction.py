import json

import pytest
from secret_samples import CHOSEN, LIKELY, ORDINARY, SURE, random_values

from memkraft import MemKraftWarning
from memkraft.text import secrets

NOISE = random_values(seed=1, count=12)
BEGIN, END = (f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize("place", SURE + LIKELY)
def test_the_secret_goes_and_the_text_around_it_stays(place):
    for value in NOISE + CHOSEN * (place in SURE):
        cleaned, kinds = secrets.redact(place.replace("§", value))
        assert cleaned == place.replace("§1", "§").replace("§", f"[REDACTED:{''.join(kinds)}]"), value
        assert secrets.find(cleaned) == []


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
    ["token=", "key", "password ", 'secret="', "curl ", "curl -u ", "mysql ", "\\neyJ", BEGIN + "a" * 40, "pwd=a("],
)
def test_a_flood_of_near_misses_is_read_to_its_end(unit):
    token = "ghp_" + "a1" * 18
    assert token not in secrets.redact(unit * (2**18 // len(unit)) + "\n" + token)[0]
