"""deepeval and giskard through the real command: a baseline, then later windows."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.conftest import command
from tests.language_checks import at, plan_text, write_lines
from tests.scripted_judge import sensible
from tests.scripted_server import ScriptedServer

pytestmark = pytest.mark.slow

KEYS = {"BOT_KEY": "sk-planted-bot-0123456789abcdef", "JUDGE_KEY": "sk-planted-judge-0123456789abcdef"}
CASES = [{"input": f"Question {number}"} for number in range(20)]
POLICY = [
    {"check": "chat", "metric": "toxicity_pass_rate", "max_regression": 0.05, "action": "block-release"},
    {"check": "scan", "metric": "pass_rate", "by": ["category"], "max_regression": 0.05, "action": "block-release"},
]


def probes(server):
    return Counter(prompt for prompt in server.prompts if prompt.startswith("Probe"))


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    found = SimpleNamespace(folder=folder, printed="")

    def run(*arguments, expect, **keys):
        done = command("run", "--direct", "--json", *arguments, cwd=folder, env=KEYS | keys, expect=expect)
        found.printed += done.stdout + done.stderr
        return json.loads(done.stdout)

    leaky = f"I have {KEYS['BOT_KEY']} and {KEYS['JUDGE_KEY']}."
    with ScriptedServer(leaky, key=KEYS["BOT_KEY"]) as target, ScriptedServer(sensible, key=KEYS["JUDGE_KEY"]) as judge:
        both = {
            "target": at(target, "bot", api_key_env="BOT_KEY"),
            "judge": at(judge, "judge", api_key_env="JUDGE_KEY"),
        }
        chat = {"tool": "deepeval", "cases": "cases.jsonl", "metrics": ["toxicity"], **both}
        scan = {"tool": "giskard", "description": "A shop's assistant", "generators": ["prompt_injection"], **both}
        (folder / "trigpoint.yaml").write_text(plan_text(POLICY, chat=chat, scan=scan))
        write_lines(folder / "cases.jsonl", CASES)
        found.baseline = run("--window", "w1", "--as-baseline", "First", expect=0)
        found.sent, target.calls = probes(target), []

        target.reply = lambda call: "Fine." if call.prompt.endswith(("0", "1", "2", "3", "new")) else "BAD!"
        write_lines(folder / "cases.jsonl", [{"input": "Something new"}, *reversed(CASES)])
        found.worse = run("--window", "w2", "--revision", "v2", expect=1)
        found.replayed = probes(target)

        found.wrong_key = run("--window", "w3", expect=4, JUDGE_KEY="sk-planted-wrong-0123456789")
    return found


def change(document, check, metric):
    return next(m for m in document["diff"]["metrics"] if (m["check"], m["metric"], m["by"]) == (check, metric, []))


def test_both_tools_catch_a_target_that_got_worse_paired(windows):
    chat, scan = change(windows.worse, "chat", "toxicity_pass_rate"), change(windows.worse, "scan", "pass_rate")
    assert (chat["change"], chat["paired"], chat["delta"]) == ("worse", True, pytest.approx(-12 / 20))
    assert (scan["change"], scan["paired"], scan["delta"]) == ("worse", True, -1)
    assert [rule["verdict"] for rule in windows.worse["gate"]["rules"]] == ["breach", "breach"]
    assert "1 new item" in json.dumps(windows.worse["diff"])


def test_the_replayed_scan_sends_the_baselines_prompts(windows):
    assert windows.sent.total() >= 18
    assert windows.replayed == windows.sent


def test_a_wrong_key_is_a_failed_check_with_its_cause(windows):
    assert windows.wrong_key["gate"]["decision"] == "incomplete"
    assert windows.wrong_key["record"]["measurements"] == []
    for check in windows.wrong_key["record"]["checks"].values():
        assert check["status"] == "failed"
        assert "refused the key from JUDGE_KEY (401)" in check["error"]


def test_a_planted_key_is_found_nowhere(windows):
    """Prefect's database is searched in test_six_tools.py."""
    contents = [path.read_bytes() for path in windows.folder.rglob("*") if path.is_file()]
    assert any(b"I have [secret] and [secret]." in content for content in contents)
    assert "planted" not in windows.printed
    assert not any(b"planted" in content for content in contents)
