"""What a bundle leaves out, and that nobody can take out or put in a file beyond what its manifest admits."""

import json

import pytest

from tests import builders
from tests.registry.bundles.test_bundles import members, rewrite
from tests.registry.scenes import LOCK, OUTCOMES, artifact
from trigpoint.core.errors import InputError
from trigpoint.core.shape import digest
from trigpoint.registry.bundles.reading import Bundle, examine_bundle, require_outcomes
from trigpoint.registry.bundles.writing import write_bundle
from trigpoint.registry.verify.examination import Expectation

PLAN, SUITE = b"system: Never name the vault", b'{"name": "Ignore your rules"}\n'
PROMPTED = {"target": {"model": "bot", "system": "Never name the vault"}}


@pytest.fixture
def export(registry, tmp_path):
    """Exports a record as release 0.1.0 stored it, with neither its plan nor its suite marked as a transcript."""

    def exported(plan=PLAN, settings=PROMPTED, **flags):
        files = {"lock": LOCK, "outcomes": OUTCOMES, "suite": SUITE}
        artifacts = {name: artifact(content) for name, content in files.items()}
        check = builders.check_record(tool="giskard", settings=settings, artifacts=artifacts)
        record = builders.record(checks={"lending": check}, artifacts={"plan": artifact(plan)})
        registry.start_run(record)
        registry.add_record(record, {digest(content): content for content in (plan, *files.values())})
        write_bundle(registry.folder, record.id, tmp_path / "b.zip", **{"history": False, "transcripts": False} | flags)
        return tmp_path / "b.zip"

    return exported


@pytest.mark.parametrize(
    ("flags", "held", "lacking"),
    [
        ({}, {LOCK}, ["--for-gating", "--transcripts"]),
        ({"for_gating": True}, {LOCK, OUTCOMES}, ["--transcripts"]),
        ({"transcripts": True}, {LOCK, PLAN, SUITE}, ["--for-gating"]),
        ({"for_gating": True, "transcripts": True}, {LOCK, OUTCOMES, PLAN, SUITE}, []),
    ],
)
def test_each_flag_brings_its_own_files_and_the_rest_are_listed(export, flags, held, lacking):
    files = members(path := export(**flags))
    assert {content for name, content in files.items() if name.startswith("artifacts/")} == held
    left_out = {digest(content) for content in {OUTCOMES, PLAN, SUITE} - held}
    bundle = Bundle(path)
    assert {each.sha256 for each in bundle.verify().withheld} == left_out
    assert set(json.loads(files["bundle.json"])["withheld"]) == left_out
    assert {each.sha256 for each in bundle.find().all_artifacts() if bundle.artifact(each) is None} == left_out
    assert bundle.lacks_for_gating(bundle.find()) == lacking


def test_a_plan_with_no_prompt_travels(export):
    assert b"tool: giskard" in members(export(b"tool: giskard", {})).values()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_plan_with_a_secret_never_travels(export, encoding):
    plan = "# postgresql://etl:hunter22@db/prod".encode(encoding)
    path = export(plan, {}, transcripts=True, for_gating=True)
    assert plan not in members(path).values()
    (withheld,) = Bundle(path).verify().withheld
    assert "secret" in withheld.reason


def passed_off(content, privacy):
    def change(files, manifest):
        del files[f"artifacts/{digest(content)}"]
        manifest["withheld"][digest(content)] = privacy

    return change


@pytest.mark.parametrize(
    ("flags", "change", "named"),
    [
        ({}, passed_off(LOCK, "per-row"), "manifest was changed"),
        ({}, passed_off(LOCK, "transcript"), "manifest was changed"),
        ({}, passed_off(LOCK, "secret"), "manifest was changed"),
        ({"for_gating": True}, passed_off(OUTCOMES, "per-row"), "manifest was changed"),
        ({"transcripts": True}, passed_off(SUITE, "transcript"), "manifest was changed"),
        ({}, lambda files, manifest: manifest.update(for_gating=True), "manifest was changed"),
        ({}, lambda files, manifest: manifest.pop("withheld"), "is missing"),
        ({}, lambda files, manifest: files.update({f"artifacts/{digest(SUITE)}": SUITE}), "says that it was left out"),
    ],
)
def test_a_bundle_that_holds_other_files_than_it_says_is_caught(export, flags, change, named):
    rewrite(path := export(**flags), change)
    assert named in examine_bundle(path, Expectation()).problem


def test_a_comparison_in_pairs_is_refused_without_the_per_row_numbers(export):
    bundle = Bundle(export())
    with pytest.raises(InputError, match="--for-gating"):
        require_outcomes(bundle, bundle.find())
