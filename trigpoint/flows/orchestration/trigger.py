"""Starts a served run and, if asked, waits for its decision."""

import time
from pathlib import Path

from prefect import get_client
from prefect.exceptions import ObjectNotFound

from trigpoint.core.decision import EXIT_CODES
from trigpoint.core.errors import InputError, TrigpointError
from trigpoint.core.progress import Progress
from trigpoint.core.shape import Shape
from trigpoint.flows.orchestration.server import served_api
from trigpoint.flows.orchestration.window_flow import label
from trigpoint.flows.served import BAD_INPUT, FLOW_NAME
from trigpoint.plans.reader import read_plan


class Triggered(Shape):
    flow_run: str
    """Prefect's id of the run."""
    state: str
    """The gate's decision once there is one; before that, or without one, Prefect's state."""
    message: str
    exit_code: int


def trigger(
    path: Path, revision: str, window: str | None, *, candidate: bool, wait: bool, timeout: float, progress: Progress
) -> Triggered:
    """Ask the `serve` that has this plan to run a revision. With `wait`, give the gate's exit code."""
    model = read_plan(path, window="triggered" if window is None else window, revision=revision).plan.model.id
    with served_api(), get_client(sync_client=True) as client:
        try:
            deployment = client.read_deployment_by_name(f"{FLOW_NAME}/{label(model)}")
        except ObjectNotFound:
            deployment = None
        if deployment is None or deployment.paused:
            raise InputError(f"The model {model} is not being served. Start `trigpoint serve {path}`.")
        asked = {"revision": revision, "window": window, "candidate": candidate, "via": "trigger"}
        run = client.create_flow_run_from_deployment(deployment.id, parameters=asked)
        started = f"Started {model} {revision} as flow run {run.id}."
        if not wait:
            return Triggered(flow_run=str(run.id), state="Scheduled", message=started, exit_code=0)
        progress(started)
        ends_at = time.monotonic() + timeout
        while not ((state := client.read_flow_run(run.id).state) and state.is_final()):
            if time.monotonic() > ends_at:
                raise TrigpointError(f"Flow run {run.id} has not ended after {timeout:g} seconds. Is it being served?")
            time.sleep(1)
    # Anything but a decision, such as a crash or a cancellation, is no go-ahead.
    codes: dict[str, int] = {BAD_INPUT: 2, **{str(decision): code for decision, code in EXIT_CODES.items()}}
    name = str(state.name)
    return Triggered(flow_run=str(run.id), state=name, message=state.message or name, exit_code=codes.get(name, 4))
