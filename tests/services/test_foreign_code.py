from contextlib import nullcontext

import pytest

from tests.registry.scenes import as_user, in_a_folder, made
from trigpoint.adapters.locks import bundled
from trigpoint.core.record import Artifact
from trigpoint.core.shape import digest
from trigpoint.services import tools

SHIPPED = bundled("fairlearn").text
TABLE = "tool: fairlearn, data: rows.csv, label: y, prediction: p"


def store(registry, check, *, imported=False, **locks):
    """Log a record whose stored plan has this check. Its input is gone, so a replay that goes ahead exits 1."""
    record, _ = made()
    files = {"lock": SHIPPED} | locks | {"plan": f"model: {{id: loan-screen}}\nchecks:\n  lending: {{{check}}}\n"}
    contents = {digest(text.encode()): text.encode() for text in files.values()}
    artifacts = {name: Artifact(sha256=digest(text.encode()), size=len(text.encode())) for name, text in files.items()}
    plan = artifacts.pop("plan")
    stored = {"artifacts": artifacts, "lock": "fairlearn", "files": {"rows.csv": "0" * 64}}
    checks = {"lending": record.checks["lending"].model_copy(update=stored)}
    record = record.model_copy(update={"checks": checks, "artifacts": {"plan": plan}})
    registry.add_record(record, contents, imported=imported)
    return record


@pytest.mark.parametrize(
    ("check", "locks", "listed"),
    [
        (f"{TABLE}, metrics: ['costs.py:loss']", {}, "costs.py:loss"),
        (f"{TABLE}, metrics: [{{function: 'costs:loss'}}]", {}, "costs:loss"),
        (f"{TABLE}, requirements: [einops]", {}, "einops"),
        (TABLE, {"lock": SHIPPED + "extra==1.0\n"}, "extra==1.0"),
        (TABLE, {"overlay": "extra==2.0\n"}, "extra==2.0"),
        ("tool: deepeval, target: {url: 'https://llm.example/v1', api_key_env: MY_KEY}", {}, "llm.example/v1"),
    ],
)
@in_a_folder
def test_anothers_code_is_listed_and_needs_trust(registry, trigpoint, tmp_path, check, locks, listed):
    with as_user(tmp_path / "other"):
        store(registry, check, **locks)
        trigpoint("replay", expect=1)
    refusal = trigpoint("replay", expect=2).err
    assert listed in refusal
    assert "--trust-plan" in refusal
    trigpoint("replay", "--trust-plan", expect=1)


def test_anothers_plain_table_needs_no_trust(registry, trigpoint, tmp_path):
    with as_user(tmp_path / "other"):
        store(registry, f"{TABLE}, metrics: [f1_score], prepare: [python, extract.py]")
    assert "rows.csv is not in" in trigpoint("replay", expect=1).out


def test_an_imported_record_is_anothers_whoever_imported_it(registry, trigpoint):
    store(registry, f"{TABLE}, requirements: [einops]", imported=True)
    assert "was imported" in trigpoint("replay", expect=2).err


def test_tools_install_leaves_out_the_lock_of_anothers_registry(registry, tmp_path, monkeypatch):
    def installed(**options):
        return len(tools.install("fairlearn", registry.folder, print, **options))

    monkeypatch.setattr(tools, "using", lambda lock, progress, packages: nullcontext())
    with as_user(tmp_path / "other"):
        registry.accept_baseline(store(registry, TABLE, lock=SHIPPED + "extra==1.0\n").id, "Launch")
        assert installed() == 2
    assert (installed(), installed(trust_plan=True)) == (1, 2)


def test_verify_names_a_record_whose_plan_holds_a_secret(registry, trigpoint):
    record = store(registry, f"{TABLE}, prepare: [x, 'postgresql://etl:hunter2hunter2@db/prod']")
    assert f"Record {record.id} holds something like a secret, in its plan" in trigpoint("verify").out
