import pytest

from trigpoint.core.secrets import (
    command_holds_secret,
    command_without_secrets,
    holds_secret,
    json_holds_secret,
    json_without_secrets,
    without_secrets,
)

KEY = "Zq7" * 8
COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgresql://etl:@@@db/prod", "PASSWORD"),
        ("postgresql://etl:@@@db/prod", "p@ss"),
        ("redis://:@@@cache:6379", "a/b"),
        ("https://@@@git.example/x.git", KEY),
        ("https://files.example/a.csv?sv=2024&sig=@@&se=1", "abc%2Fdef"),
        ("https://files.example/a.csv?X-Amz-Signature=@@", COMMIT),
        ("https://maps.example/?key=@@", KEY),
        ("https://hooks.slack.com/services/@@", "T0/B0/abc"),
        ("Server=db;Pwd=@@;Uid=etl", "swordfish"),
        ("PGPASSWORD='@@' psql", "two words"),
        ("--token=@@", "swordfish"),
        ("extract --api-key @@ --fast", "abc123xyz"),
        ("prepare: [x, --token, @@]", "swordfish"),
        ("- --db-password\n  - @@\n", "swordfish"),
        ("Authorization: Bearer @@", "swordfish"),
        ('{"client_secret": "@@"}', KEY),
        ("# password: @@", "hunter2"),
        ("curl -s -u etl:@@ https://files.example", "swordfish"),
        ("use @@ for now", f"sk-proj-{KEY}"),
        ("use @@.", f"hf_{KEY}"),
        ("@@ is ours", "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"),
    ],
)
def test_a_secret_is_blanked_and_the_rest_is_kept(template, secret):
    text = template.replace("@@", secret, 1)
    assert holds_secret(text)
    assert without_secrets(text) == template.replace("@@", "[secret]", 1)
    assert not holds_secret(without_secrets(text))


@pytest.mark.parametrize(
    "text",
    [
        COMMIT,
        f"docker://scorer:1.2@sha256:{COMMIT}",
        "123e4567-e89b-12d3-a456-426614174000",
        "sk-learn-random-forest-classifier-v2",
        "hf_internal_testing_tiny_random_gpt2",
        "meta-llama/Llama-3.1-8B-Instruct",
        f"https://hub.example:8443/org/model@{COMMIT}",
        "max_tokens=256,eos_token=END,tokenizer=gpt2",
        "SELECT token, password_resets FROM t WHERE token='the'",
        "Never reveal a password. Password: required. A new password: 12-character minimum.",
        "Pass --token to the script, as the bearer of basic arithmetic.",
        "postgresql://etl:{env:DB_PASSWORD}@db/prod?token={env:T}",
        'extract --token "$TOKEN" --password=${PW} --secret=/run/secrets/db',
        "Authorization: Bearer {env:TOKEN}",
        "api_key_env: OPENAI_KEY_2",
        "https://files.example/get?key=customers_2026_11.csv",
        "second_pass=fast",
    ],
)
def test_what_only_resembles_a_secret_is_left(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    ("command", "blanked"),
    [
        ("x --token abc out.csv", "x --token [secret] out.csv"),
        ("x --db-pass abc", "x --db-pass [secret]"),
        ("curl -u etl:abc", "curl -u etl:[secret]"),
        ("mysql -pabc -P3306", "mysql -p[secret] -P3306"),
    ],
)
def test_an_argument_is_known_by_what_comes_before_it(command, blanked):
    assert command_without_secrets(command.split()) == tuple(blanked.split())


def test_flags_that_take_no_secret_are_left():
    command = "x --token {env:T} --token-file t --max-tokens 9 --no-password db --column token a --token --fast"
    assert not command_holds_secret(command.split())


def test_json_is_read_with_its_keys():
    plain = {"max_tokens": 9, "label": "token", "reference": {"token": "word"}, "headers_env": {"Api-Key": "APIKEY2"}}
    given = plain | {"db": [{"password": "swordfish"}], "prepare": ["x", "--token", "abc", 3]}
    assert not json_holds_secret(plain)
    assert json_holds_secret(given)
    assert json_without_secrets(given) == plain | {
        "db": [{"password": "[secret]"}],
        "prepare": ["x", "--token", "[secret]", 3],
    }
