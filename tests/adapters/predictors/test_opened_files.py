"""A model is more than the file that the plan names."""

import hashlib
import pickle

import pytest

from tests.adapters.predictors.scenes import applicants, function, measured
from trigpoint.core.errors import CheckFailed

FEW = applicants(200)


def test_the_weights_that_a_function_reads_are_pinned_and_its_logs_and_settings_are_not(tmp_path):
    source = """
    import pickle, pathlib
    CUT = pickle.load(open("weights.pkl", "rb"))
    for name in (".env", "t.csv", "calls.log"):
        open(name).read()

    def predict(rows):
        print("called", file=open("calls.log", "a"))
        return (rows["debt"] < CUT + float(pathlib.Path(__file__).with_name("late.txt").read_text())) * 1.0
    """
    (tmp_path / "weights.pkl").write_bytes(pickle.dumps(0.1))
    for name in (".env", "calls.log", "late.txt", "unread.pkl"):
        (tmp_path / name).write_text("0")
    pinned = measured(tmp_path, FEW, function(tmp_path, source)).prepared.model_files
    names = ("model.py", "weights.pkl", "late.txt")
    assert pinned == {name: hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in names}


def test_weights_are_pinned_outside_the_plans_folder_and_in_a_hidden_one(tmp_path):
    source = """
    import pickle
    CUT = sum(pickle.load(open(name, "rb")) for name in ("../shared.pkl", ".cache/more.pkl"))

    def predict(rows):
        return (rows["debt"] < CUT) * 1.0
    """
    folder = tmp_path / "project"
    (folder / ".cache").mkdir(parents=True)
    weights = {tmp_path / "shared.pkl": pickle.dumps(0.1), folder / ".cache/more.pkl": pickle.dumps(0.2)}
    for path, content in weights.items():
        path.write_bytes(content)
    pinned = measured(folder, FEW, function(folder, source)).prepared.model_files
    assert len(pinned) == 3
    assert {hashlib.sha256(content).hexdigest() for content in weights.values()} < set(pinned.values())


def test_weights_that_are_replaced_during_the_run_fail_the_check(tmp_path):
    source = """
    import subprocess
    CUT = float(open("cut.txt").read())
    subprocess.run("echo 0.25 > cut.txt", shell=True)

    def predict(rows):
        return (rows["debt"] < CUT) * 1.0
    """
    (tmp_path / "cut.txt").write_text("0")
    with pytest.raises(CheckFailed, match=r"read cut\.txt, which then changed"):
        measured(tmp_path, FEW, function(tmp_path, source))


@pytest.mark.slow
def test_a_file_that_a_loader_is_handed_is_pinned_outside_the_plans_folder_too(tmp_path):
    source = """
    import joblib
    CUT = joblib.load("../cut.joblib")

    def predict(rows):
        return (rows["debt"] < CUT) * 1.0
    """
    (tmp_path / "cut.joblib").write_bytes(pickle.dumps(0.1))
    (folder := tmp_path / "plan").mkdir()
    assert set(measured(folder, FEW, function(folder, source)).prepared.model_files) == {"model.py", "../cut.joblib"}
