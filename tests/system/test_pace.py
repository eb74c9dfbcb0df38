import pytest

from trigpoint.adapters.workers.download_pace import DownloadPace
from trigpoint.system.pace import Pace, SparseLines, headway_in, time_left


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("trigpoint.system.pace.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    return now


def test_the_time_left_follows_from_the_rate_so_far(clock):
    said = []
    pace = Pace(said.append, "answers scored", 4000)
    for clock[0], units in [(1, 10), (60, 990), (60.1, 1), (200, 2999)]:
        pace.advance(units)
    assert said == ["answers scored: 1,000 of 4,000, about 3 min left", "answers scored: 4,000 of 4,000, done"]
    assert [headway_in(f"chat: {line}") for line in said] == [("chat", 0.25), ("chat", 1)]


def test_short_work_says_nothing(clock):
    said = []
    pace = Pace(said.append, "rows scored", 2)
    for clock[0] in (1.9, 30):
        pace.advance()
    Pace(said.append, "rows scored", 0).advance(0)
    assert said == []


def test_an_attack_gives_an_upper_bound_that_falls_as_images_are_broken(clock):
    said = []
    pace = Pace(said.append, "attacking", 0, as_share=True, at_most=True)
    pace.turn_to("apgd-ce", 640)
    clock[0] = 20
    pace.advance(40)
    pace.turn_to("square", 60)
    clock[0] = 25
    pace.advance(10)
    assert said == ["apgd-ce: 6%, up to about 5 min left", "square: 50%, up to about 25 s left"]


@pytest.mark.parametrize(("seconds", "words"), [(0.01, "1 s"), (89, "89 s"), (90, "2 min"), (9000, "2.5 h")])
def test_the_time_left_is_in_a_fitting_unit(seconds, words):
    assert time_left(1, 2, seconds) == f"about {words} left"
    assert headway_in(f"work: 1 of 2, about {words} left") == ("work", 0.5)


def test_a_log_gets_every_other_line_and_few_counts_of_each_check(clock):
    log = []
    sparse = SparseLines(log.append)
    paces = [Pace(lambda line, name=name: sparse(f"{name}: {line}"), "answers scored", 3600) for name in "ab"]
    others = ["a: 3 of 4 prompts got another answer", "Window 2026-03, 3 of 6, about 2 min left"]
    for clock[0] in range(1, 3601):
        for pace in paces:
            pace.advance()
    for line in others:
        sparse(line)
    assert log[:2] == [f"{name}: answers scored: 10 of 3,600, about 60 min left" for name in "ab"]
    assert 20 < sum(line.startswith("b") for line in log) < 30
    assert log[-2:] == others


def test_downloads_are_counted_by_size_and_only_a_fault_is_left_for_the_error(clock):
    said = []
    downloads = DownloadPace(said.append)
    news = ["Resolved 3 packages in 607ms", "Downloading torch (1.5GiB)", "Downloading numpy (512.0MiB)"]
    news += [" Downloaded numpy", " Downloaded torch", "Installed 3 packages in 81ms", " + six==1.17.0"]
    clock[0] = 10
    assert all(downloads.hear(f"{line}\n") for line in news)
    assert not downloads.hear("error: Failed to download `torch`\n")
    assert said == ["downloading its packages: 25%, up to about 30 s left", "downloading its packages: 100%, done"]
