import json
import socket
import sys

import pytest

import trigpoint
from tests.probing import write_plan
from trigpoint.adapters.endpoints.access import default_key_file, read_access
from trigpoint.adapters.endpoints.hosts import is_public_http
from trigpoint.adapters.endpoints.settings import Endpoint
from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.plan import Watch
from trigpoint.flows.prepare_commands import make_data, prepare_commands
from trigpoint.flows.watch import check_watch, current_revision
from trigpoint.plans.reader import parse_plan, read_plan

SECRET = "Zq7" * 8
PLAN = "model: {id: m, revision: v1}\nchecks:\n  a:\n    tool: fairlearn\n    data: t.csv\n    prediction: p\n"
SERVED = (
    "model: {id: m, revision: 1}\nchecks:\n  a:\n    tool: lm-eval\n    tasks: gsm8k\n    target:\n      model: m\n"
)


def read(folder, text, **given):
    (folder / "plan.yaml").write_text(text)
    return read_plan(folder / "plan.yaml", window="w", **given)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments):
        pytest.fail("the network was used")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.mark.parametrize(
    "last_lines",
    [
        '    prepare: [x, --db, "postgresql://etl:@@@db/prod"]',
        "    prepare:\n      - x\n      - --token\n      - @@",
        '    prepare: [sh, -c, "curl https://files.example/a?sig=@@"]',
        '    prepare: [x, "sk\\x2d@@"]',
        "watch: {command: [x, --password=@@]}",
        "    rationale: |\n      Fine.\n      Ask with hf_@@",
        "    rationale: | # token: @@",
        "    # prepare: [x, --token, @@]",
        "    label: &ghp_@@ y",
        "    <<: {data: sk-@@}",
        "    timeout: sk-@@",
        "    sk-@@: 1",
        "    parameters: {client_secret: @@}",
    ],
)
def test_a_secret_anywhere_is_refused_by_line_and_not_repeated(tmp_path, last_lines):
    text = PLAN + last_lines.replace("@@", SECRET, 1)
    with pytest.raises(InputError, match=f"line {len(text.splitlines())}: a secret does not belong") as refusal:
        read(tmp_path, text)
    assert SECRET not in str(refusal.value)


def test_a_secret_in_an_own_pack_is_refused(tmp_path):
    (tmp_path / "pack.yaml").write_text(f"id: ours\n# from https://me:{SECRET}@wiki.example\n")
    with pytest.raises(InputError, match=r"pack\.yaml line 2: a secret does not belong in a pack"):
        read(tmp_path, PLAN + "evidence: [{standard: pack.yaml}]")


def test_what_only_resembles_a_secret_is_read(tmp_path):
    more = f"""\
    sensitive: [token, password_resets]
    reference: {{token: gpt2-bpe}}
    rationale: "Never reveal the password. See commit {"3f78" * 10}."
    prepare: [x, --max-tokens, 9, --token, "{{env:T}}", -c, "connect(password=os.environ['P'])"]
"""
    assert read(tmp_path, PLAN + more).plan.checks["a"].sensitive == ("token", "password_resets")


def test_a_stored_plan_that_holds_a_secret_still_parses(tmp_path):
    content = f"{PLAN}    prepare: [x, --token, {SECRET}]".encode()
    assert parse_plan("stored", content, tmp_path, window="w", revision=None).plan.checks["a"].prepare[2] == SECRET


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAN + '    prepare: [x, "{env:TRIGPOINT_SIGNING_KEY}"]', "line 7: .* signs the log"),
        (PLAN + 'watch: {command: [x, "{env:TRIGPOINT_SIGNING_KEY}"]}', "line 7: .* signs the log"),
        (PLAN + '    prepare: [x, "{env:a-b}"]', "line 7: .* takes the name"),
        (SERVED + '      headers: {X-Team: "{env:T}"}', "line 8: .* only in a prepare or watch"),
    ],
)
def test_a_variable_that_cannot_be_filled_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.usefixtures("probe")
def test_a_variable_reaches_the_command_alone_and_a_revision_is_not_expanded(tmp_path, monkeypatch):
    script = "import sys; open(sys.argv[1], 'w').write('1 0'); open('given', 'w').write(' '.join(sys.argv[2:]))"
    write_plan(tmp_path, {"a": {"prepare": [sys.executable, "-c", script, "{out}", "{env:DB}", "{revision}"]}})
    with pytest.raises(InputError, match=r"line \d+: the environment variable DB is not set"):
        trigpoint.run(direct=True)
    monkeypatch.setenv("DB", SECRET + "{window}")
    record = trigpoint.run(direct=True, revision="{env:DB}").record
    assert (tmp_path / "given").read_text() == SECRET + "{window} {env:DB}"
    assert record.checks["a"].prepared_by[-2] == "{env:DB}"
    assert [path.name for path in tmp_path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == [
        "given"
    ]


def test_a_value_is_blanked_in_what_a_failing_command_printed(tmp_path, monkeypatch):
    monkeypatch.setenv("DB", "postgresql://etl:sword%20fish@db/prod")
    command = [sys.executable, "-c", "import sys; sys.exit(sys.argv[1] + ' denied for sword fish')", "{env:DB}"]
    source = read(tmp_path, f"{PLAN}    prepare: {json.dumps(command)}")
    said = []
    make_data(source, prepare_commands(source, "w", None), 1, said.append)
    assert said[-1].endswith("said: [secret] denied for [secret]")


def test_a_watch_is_given_its_variable_and_may_not_print_it(tmp_path, monkeypatch):
    def watched(expression):
        command = (sys.executable, "-c", f"import sys; print({expression})", "{env:DB}")
        return current_revision(Watch(command=command), tmp_path)

    with pytest.raises(InputError, match="line 7: the environment variable DB is not set"):
        check_watch(read(tmp_path, PLAN + 'watch: {command: [x, "{env:DB}"]}'))
    monkeypatch.setenv("DB", SECRET)
    assert watched("len(sys.argv[1])") == "24"
    with pytest.raises(TrigpointError, match="printed a secret") as refusal:
        watched("sys.argv[1]")
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "host",
    ["api.example.com", "203.0.113.9", "[2001:db8::1]", "[::ffff:203.0.113.9]", "3405803785", "localhost.example"],
)
def test_a_public_host_needs_https(host, offline):
    assert is_public_http(f"HTTP://{host}:8000/v1")
    assert not is_public_http(f"https://{host}/v1")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2", "[::1]", "10.1.2.3", "vllm", "a.b.svc.cluster.local."])
def test_a_private_host_does_not(host, offline):
    assert not is_public_http(f"http://{host}:8000/v1")


@pytest.mark.parametrize("key", ["api_key_env: K", "api_key_file: k", "headers_env: {X-Api-Key: K}"])
def test_a_key_for_a_public_http_host_is_refused_on_the_plan_alone(tmp_path, key, offline):
    with pytest.raises(InputError, match=r"line 9: .* unencrypted"):
        read(tmp_path, f"{SERVED}      url: http://api.example.com/v1\n      {key}")
    assert read(tmp_path, f"{SERVED}      url: http://vllm:8000/v1\n      {key}").plan.checks["a"].target.model == "m"


def test_keys_that_the_plan_does_not_name_are_not_sent_in_clear_either(tmp_path, monkeypatch, offline):
    url = "http://api.example.com/v1"
    monkeypatch.setenv("TRIGPOINT_CONFIG", str(tmp_path))
    assert read_access(Endpoint(url=url, model="m"), tmp_path).headers == {}
    monkeypatch.setenv("URL", f"http://me:{SECRET}@api.example.com/v1")
    with pytest.raises(InputError, match="URL would be sent unencrypted"):
        read_access(Endpoint(url_env="URL", model="m"), tmp_path)
    default_key_file(url).parent.mkdir()
    default_key_file(url).write_text(SECRET)
    with pytest.raises(InputError, match="config folder would be sent unencrypted"):
        read_access(Endpoint(url=url, model="m"), tmp_path)
    monkeypatch.setenv("HF_ENDPOINT", "http://hub.example.com")
    monkeypatch.setenv("HF_TOKEN", SECRET)
    with pytest.raises(InputError, match="HF_ENDPOINT would be sent unencrypted"):
        current_revision(Watch(hub="org/model"), tmp_path)
