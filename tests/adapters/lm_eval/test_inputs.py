"""What is refused, and what is pinned, before anything runs."""

import json
import pickle

import pytest

from tests.adapters.lm_eval.benches import SUMS, pin, write_lines, write_model, write_task
from trigpoint.adapters.lm_eval.catalog import stock
from trigpoint.adapters.lm_eval.documents import read_split
from trigpoint.adapters.locks import bundled
from trigpoint.core.errors import InputError
from trigpoint.core.policy import Rule
from trigpoint.plans.reader import parse_plan

TARGET = {"url": "http://127.0.0.1:9/v1", "model": "m"}
EVEN = [0.0] * 6


def plan(folder, check, rule=None):
    text = f"model: {{id: m, revision: v1}}\nchecks:\n  bench: {{tool: lm-eval, {check}}}\n"
    text += f"policy:\n  - {{check: bench, {rule}, action: investigate}}\n" if rule else ""
    return parse_plan("plan.yaml", text.encode(), folder, window="w", revision=None).plan


@pytest.mark.parametrize(
    ("check", "rule", "message"),
    [
        ("pretrained: gpt2, tasks: [helaswag]", None, 'line 3.*no task "helaswag". Did you mean "hellaswag"'),
        ("pretrained: gpt2, tasks: [mmlu, mmlu_anatomy]", None, 'already listed as part of "mmlu"'),
        ("pretrained: gpt2, tasks: [hellaswag]", "metric: acc_nrom, by: [task], floor: 0.1", 'mean "acc_norm"'),
        ("pretrained: gpt2, tasks: [hellaswag]", "metric: acc, floor: 0.1", r"Use by: \[task\]"),
        ("pretrained: gpt2, tasks: [bbq]", "metric: amb_bias_score, by: [task], ceiling: 0.1", "either direction"),
        ("pretrained: gpt2, tasks: [piqa], batch_size: auto", None, "batch_size.*whole number"),
        ("pretrained: gpt2, tasks: [piqa], dtype: auto", None, "float32"),
        ("pretrained: gpt2, tasks: [piqa], device: auto", None, "does not name one device"),
        ("pretrained: gpt2, tasks: []", None, "at least 1"),
        ("tasks: [piqa]", None, "no model is named"),
        (f"pretrained: gpt2, target: {TARGET}, tasks: [gsm8k]", None, "both pretrained and target"),
        (f"target: {TARGET}, tasks: [gsm8k], dtype: float16", None, "dtype has no effect on an endpoint"),
        (f"target: {TARGET}, tasks: [gsm8k], gen_kwargs: {{api_key: abc}}", None, "secret does not belong"),
    ],
)
def test_a_bad_plan_is_refused_with_the_way_out(tmp_path, check, rule, message):
    with pytest.raises(InputError, match=message):
        plan(tmp_path, check, rule)


def test_the_revision_expands_in_the_model_and_in_paths(tmp_path):
    check = 'pretrained: "models/{revision}", tasks: [{name: piqa, data: {validation: "{window}.jsonl"}}]'
    settings = plan(tmp_path, check, "metric: acc_norm, by: [task], floor: 0.1").checks["bench"]
    assert (settings.pretrained, settings.wanted[0].data) == ("models/v1", {"validation": "w.jsonl"})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target": TARGET, "tasks": ["mmlu"]}, "needs log-likelihoods"),
        ({"target": TARGET | {"api_key_env": "UNSET_KEY"}, "tasks": ["gsm8k"]}, "UNSET_KEY is not set"),
        ({"tasks": ["humaneval"]}, "confirm_run_unsafe_code"),
        ({"tasks": [{"name": "gsm8k", "data": "sums.jsonl"}]}, 'draws 5 solved examples from the split "train"'),
        ({"tasks": [{"name": "hellaswag", "data": {"test": "sums.jsonl"}}]}, 'scores the split "validation"'),
        ({"tasks": [{"name": "mmlu", "data": "sums.jsonl"}]}, "is a group"),
        ({"tasks": [{"name": "piqa", "data": "absent.jsonl"}]}, "there is no file absent.jsonl"),
        ({"tasks": ["piqa"], "include_path": "absent"}, "there is no folder absent"),
        ({"tasks": ["piqa"], "pretrained": "models/v2"}, 'no folder models/v2. Did you mean "v21"'),
        ({"tasks": ["piqa"], "pretrained": "./gpt2"}, "no folder ./gpt2"),
        ({"tasks": ["piqa"], "pretrained": "models"}, "holds no config.json"),
        ({"tasks": ["piqa"], "pretrained": "models/v21", "revision": "v2"}, "has no revisions"),
    ],
)
def test_inputs_that_cannot_be_measured_are_refused(tmp_path, given, message):
    write_lines(tmp_path / "sums.jsonl", SUMS)
    write_model(tmp_path / "models/v21", EVEN)
    with pytest.raises(InputError, match=message):
        pin(tmp_path, **given)


@pytest.mark.parametrize(
    ("metric", "task", "message"), [("acc", "pika", 'Did you mean "piqa"'), ("exact_match", "piqa", "does not report")]
)
def test_a_rule_on_a_task_must_fit_that_task(tmp_path, metric, task, message):
    rule = Rule(check="bench", metric=metric, by=["task"], group=[task], floor=0.5, action="investigate")
    with pytest.raises(InputError, match=message):
        pin(tmp_path, tasks=["piqa", "gsm8k"], context={"rules": (rule,)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: piqa\ndoc_to_text: [unclosed\n", "tasks/other.yaml line 3 cannot be read as YAML"),
        ("task: mine\n", 'both define "mine"'),
        ("task: other\ninclude: other.yaml\n", "includes itself"),
        ("task: other\ninclude: _absent\n", "tasks/_absent is missing"),
        ("task: other\nmetric_list: [acc]\n", "not a task or a group"),
        ("group: other\ntask: [mine, other]\n", "holds itself"),
        ("group: other\ntask: [mien]\n", 'no task "mien", which the group "other" lists'),
        ("task: other\ninclude: mine.yaml\ndataset_kwargs: {data_files: gone.jsonl}\n", "names the file gone.jsonl"),
    ],
)
def test_a_fault_in_a_task_folder_is_not_skipped(tmp_path, text, message):
    write_task(tmp_path, "mine")
    (tmp_path / "tasks/other.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        pin(tmp_path, tasks=["other"], include_path="tasks")


def test_a_folder_is_pinned_by_what_is_loaded_from_it(tmp_path):
    def digest(name):
        return pin(tmp_path, pretrained=name, tasks=["piqa"]).prepared.pins.model["sha256"]

    for name, logits in (("first", EVEN), ("copy", EVEN), ("retrained", [1.0, *EVEN[1:]])):
        write_model(tmp_path / name, logits)
    (tmp_path / "copy/optimizer.pt").write_text("never loaded")
    assert digest("first") == digest("copy") != digest("retrained")


def test_only_a_folder_on_local_files_can_be_resumed(tmp_path):
    write_lines(tmp_path / "sums.jsonl", SUMS)
    write_model(tmp_path / "model", EVEN)
    local = {"tasks": [{"name": "gsm8k", "data": "sums.jsonl"}], "num_fewshot": 0}
    job = pickle.loads(pickle.dumps(pin(tmp_path, pretrained="model", **local)))
    assert job.prepared.resumable
    assert {"sums.jsonl", "model/model.safetensors"} <= job.prepared.files.keys()
    assert not pin(tmp_path, **local).prepared.resumable
    assert not pin(tmp_path, target=TARGET, **local).prepared.resumable
    assert not pin(tmp_path, pretrained="model", tasks=["gsm8k"]).prepared.resumable


def test_an_endpoint_needs_no_torch(tmp_path):
    assert "torch" not in dict(pin(tmp_path, target=TARGET, tasks=["gsm8k"]).lock.pins)
    assert "torch" in dict(pin(tmp_path, tasks=["gsm8k"]).lock.pins)


def test_the_index_is_of_the_locked_version():
    assert stock()[0] == bundled("lm-eval").version == bundled("lm-eval-api").version


ROWS = [{"text": "café", "code": "007", "word": "NA", "label": 1}, {"text": "x", "code": "12", "word": "", "label": 0}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        (LINES + "\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        json.dumps(ROWS, indent=2).encode(),
        b"text,code,word,label\ncaf\xc3\xa9,007,NA,1\nx,12,,0\n",
        "text;code;word;label\r\ncafé;007;NA;1\r\nx;12;;0\r\n".encode("cp1252"),
    ],
)
def test_a_file_gives_the_same_documents_however_it_was_saved(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert json.loads(read_split(tmp_path / "file", "file").content) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": \n', "file line 2.*not valid JSON"),
        ('{"a": 1}\n{"a": "one"}\n', 'file line 2: "a" is text here and a number above'),
        ('{"a": 1}\n[1]\n', "file line 2: this is not an object"),
        ("a,b\n", "no documents"),
        ("a,b\n1,2\n3,4,5\n", "line 3"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=message):
        read_split(tmp_path / "file", "file")
