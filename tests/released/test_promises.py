"""The commands, keys, fields and names that the docs of 0.1.0 show are all still there."""

import base64
import csv
import importlib
import inspect
import json
from functools import reduce
from importlib.resources import files

import pytest
import typer.main

import trigpoint as package
from tests.released.promises import PROMISES, Schema, lacking, missing_fields
from trigpoint.cli.app import build

PYTHON = PROMISES["python"]
TABLE = {"label": "high_income", "score": "score", "threshold": 0.5, "sensitive": "sex"}


def under(prefix, promised):
    return {prefix if path == "." else f"{prefix}.{path}": names for path, names in promised.items()}


def test_every_command_takes_its_arguments_and_flags():
    root = typer.main.get_command(build())
    assert lacking("--registry --version", [flag for each in root.params for flag in each.opts]) == []
    missing = []
    for name, promised in PROMISES["commands"].items():
        command = reduce(lambda group, word: group.commands[word], name.split(), root)
        taken = [word for each in command.params for word in (*each.opts, *each.secondary_opts)]
        flags = [word for word in promised.split() if word.startswith("--")]
        missing += [f"{name} {flag}" for flag in ("--registry", *flags) if flag not in taken]
        arguments = [word for word in promised.split() if word not in flags]
        positional = [word for word in taken if not word.startswith("-")]
        missing += [f"{name} {argument}" for argument in arguments[len(positional) :]]
    assert missing == []


def test_every_tool_is_listed(trigpoint):
    assert lacking(PROMISES["tools"], trigpoint("tools").out.split()) == []


@pytest.mark.slow
@pytest.mark.parametrize("standard", PROMISES["standards"].split())
def test_every_standard_is_known_by_its_name(printed, standard):
    assert printed("evidence", "--standard", standard)["controls"]


def test_a_plan_takes_its_keys_and_values():
    assert Schema("plan").missing_keys(PROMISES["plan keys"]) == []
    assert Schema("plan").missing_values(PROMISES["plan values"]) == []


@pytest.mark.parametrize("tool", PROMISES["tools"].split())
def test_a_check_takes_its_keys_and_values(tool):
    schema = Schema("plan", tool)
    assert schema.missing_keys({"checks.*": PROMISES["keys of every check"]}) == []
    assert schema.missing_keys(under("checks.*", PROMISES["check keys"][tool])) == []
    assert schema.missing_values(under("checks.*", PROMISES["check values"][tool])) == []


@pytest.mark.parametrize(("scan", "generators"), PROMISES["generators"].items(), ids=PROMISES["generators"])
def test_a_scan_takes_its_generators(trigpoint, tmp_path, scan, generators):
    server = {"url": "http://127.0.0.1:8000/v1", "model": "m"}  # never called
    check = {"tool": "giskard", "scan": scan, "description": "A shop.", "target": server, "judge": server}
    if scan == "quality":
        (tmp_path / "facts.csv").write_text("content\nWe open at nine.\nWe close at five.\n")
        check |= {"knowledge_base": "facts.csv", "embedder": server}
    plan = {"model": {"id": "m", "revision": "v1"}, "checks": {"scan": check | {"generators": generators.split()}}}
    (tmp_path / "trigpoint.yaml").write_text(json.dumps(plan))
    trigpoint("validate")


def test_a_pack_takes_its_keys():
    assert Schema("pack").missing_keys(PROMISES["pack keys"]) == []


def test_the_schema_of_a_record_has_its_fields():
    assert Schema("record").missing_keys(PROMISES["record fields"]) == []


@pytest.mark.parametrize(("path", "values"), PROMISES["record values"].items(), ids=PROMISES["record values"])
def test_decisions_verdicts_and_changes_have_the_same_values(path, values):
    assert Schema("record").values(path) == set(values.split())


@pytest.mark.parametrize("command", PROMISES["printed fields"])
def test_a_command_prints_its_fields(trigpoint, release, command):
    document = json.loads(trigpoint(*command.split()).out)
    assert missing_fields(document, PROMISES["printed fields"][command]) == []


def test_the_csv_export_has_its_columns(trigpoint, release):
    header = trigpoint("export", "--format", "csv").out.splitlines()[0]
    assert lacking(PROMISES["csv columns"], next(csv.reader([header]))) == []


def test_an_attestation_has_its_fields(trigpoint, release):
    envelope = json.loads(trigpoint("export", "--format", "in-toto").out)
    assert missing_fields(json.loads(base64.b64decode(envelope["payload"])), PROMISES["attestation fields"]) == []


def test_a_checkpoint_has_its_fields(trigpoint, release):
    checkpoint = json.loads(trigpoint("checkpoint").out)
    assert lacking(PROMISES["bundle fields"]["checkpoint"], checkpoint) == []


@pytest.mark.parametrize("table", PROMISES["tables"])
def test_a_query_table_has_its_columns(printed, table):
    (row,) = printed("query", f"SELECT * FROM {table} LIMIT 1")
    assert lacking(PROMISES["tables"][table], row) == []


@pytest.mark.slow
def test_an_audit_prints_its_fields(printed):
    flags = [f"--{key}={value}" for key, value in TABLE.items()]
    assert missing_fields(printed("audit", "v1.csv", *flags), PROMISES["audit fields"]) == []


@pytest.mark.slow
def test_a_mitigation_prints_its_experiment_and_writes_its_files(printed, release):
    search = ("--methods", "group-thresholds", "--learner", "logistic", "--size", "test", "--ceiling", "0.1")
    assert printed("mitigate", "train.csv", "--direct", *search, "--out", "today")["experiment"]
    assert lacking(PROMISES["mitigation files"], [path.name for path in (release / "today").iterdir()]) == []


@pytest.mark.parametrize("module", PYTHON["names"])
def test_a_module_has_its_names(module):
    imported = importlib.import_module(module)
    assert [name for name in PYTHON["names"][module].split() if not hasattr(imported, name)] == []


def test_the_package_exports_its_names():
    assert lacking(PYTHON["names"]["trigpoint"], package.__all__) == []
    assert issubclass(package.InputError, package.TrigpointError)


def test_a_setting_can_have_each_role():
    assert lacking(PYTHON["roles"], importlib.import_module("trigpoint.core.settings").Role.__members__) == []


@pytest.mark.parametrize("name", PYTHON["parameters"])
def test_a_call_written_for_the_release_still_binds(name):
    module, _, attributes = name.partition(":")
    called = reduce(getattr, attributes.split("."), importlib.import_module(module))
    signature = inspect.signature(getattr(called, "fn", called))
    positional, _, keywords = (part.split() for part in PYTHON["parameters"][name].partition("*"))
    assert list(signature.parameters)[: len(positional)] == positional
    assert [keyword for keyword in keywords if keyword not in signature.parameters] == []
    signature.bind(*positional, **dict.fromkeys(keywords))


def test_an_adapter_needs_no_more_methods_than_it_did():
    adapter = importlib.import_module("trigpoint.adapters.interface").Adapter
    assert adapter.__abstractmethods__ <= {"locks", "metrics", "prepare", "measure"}


def test_the_schemas_ship_in_the_package():
    assert lacking(PYTHON["schemas"], [path.name for path in files("trigpoint.schemas").iterdir()]) == []


@pytest.mark.slow
def test_an_audit_from_python_has_its_members(release):
    audit = package.audit(release / "v1.csv", **TABLE)
    assert [name for name in PYTHON["Audit"].split() if not hasattr(audit, name)] == []
    for figure in (
        audit.overall["accuracy"],
        audit.by_group["sex"]["Female"]["tpr"],
        audit.across_groups["sex"]["equal_opportunity_difference"],
    ):
        assert [name for name in PYTHON["measurement"].split() if not hasattr(figure, name)] == []
    assert missing_fields(audit.to_json(), PROMISES["audit fields"]) == []
    assert len(audit.to_frame()) == len(audit.measurements)
    assert "rates-sex-tpr" in audit.figures(["tpr"])


@pytest.mark.slow
def test_a_run_from_python_has_its_members(release):
    result = package.run(release / "trigpoint.yaml", revision="v2", direct=True, registry=release / "evidence")
    assert [name for name in PYTHON["RunResult"].split() if not hasattr(result, name)] == []
    assert (result.decision, result.exit_code) == ("open-review", 3)
    assert result.to_json()["record"]["id"] == result.record.id
    assert missing_fields(result.to_json(), PROMISES["run fields"]) == []


def test_bad_input_from_python_is_an_input_error(tmp_path):
    with pytest.raises(package.InputError):
        package.run(tmp_path / "absent.yaml", direct=True, registry=tmp_path / "evidence")
    with pytest.raises(package.InputError):
        package.audit(tmp_path / "absent.csv", **TABLE)
