import json
import os

import pytest

from trigpoint.adapters.catalog import adapter_for
from trigpoint.adapters.workers.standby import Standby
from trigpoint.flows.head_start import HeadStart, tools_named_in


@pytest.mark.parametrize("tool", ["fairlearn", "aif360"])
@pytest.mark.parametrize("spell", ["checks:\n  a:\n    tool: {}\n".format, lambda tool: json.dumps({"tool": tool})])
def test_the_guess_is_the_worker_that_the_check_will_ask_for(tmp_path, monkeypatch, tool, spell):
    started = []
    monkeypatch.setattr(Standby, "start", lambda self, *worker: started.append(worker))
    (plan := tmp_path / "plan.yaml").write_text(spell(tool))
    with HeadStart() as head_start:
        head_start.guess_workers(plan)
    assert started == [(adapter_for(tool).lock_for(None), adapter_for(tool).early_script(None))]


def test_nothing_is_guessed_from_a_pipe_a_missing_plan_or_another_tool(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "other").write_text("tool: deepeval\nrationale: unlike fairlearn")
    assert [tools_named_in(tmp_path / name) for name in ("pipe", "missing", "other")] == [set()] * 3
