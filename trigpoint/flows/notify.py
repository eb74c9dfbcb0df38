"""Tells people about a run, through apprise. A delivery that fails is reported, and changes nothing else."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tenacity import RetryError, Retrying, retry_if_result, stop_after_attempt, wait_chain, wait_fixed

from trigpoint.core.decision import Decision
from trigpoint.core.errors import describe
from trigpoint.core.plan import Plan, Recipient
from trigpoint.core.progress import Progress
from trigpoint.flows.request import RunResult
from trigpoint.reports.terminal.record import gate_text
from trigpoint.views.heading import heading_of

RETRY_PAUSES = (1, 4)
_MAX_BODY = 4000


def announce(plan: Plan, result: RunResult) -> RunResult:
    """Send a run's decision. What could not be delivered joins its notes."""
    if not plan.notify:
        return result
    record = result.record
    title = f"Trigpoint: {heading_of(record.gate)} for {record.model.id} {record.model.revision}"
    faults = _notify(plan.notify, result.decision, title, gate_text(record), candidate=record.candidate)
    return replace(result, notes=(*result.notes, *faults))


def announce_failure(
    recipients: Iterable[Recipient], subject: str, cause: str, progress: Progress, *, candidate: bool = False
) -> None:
    """Tell of a run that left no record. What could not be delivered goes to `progress`."""
    for fault in _notify(recipients, "incomplete", f"Trigpoint: no result for {subject}", cause, candidate=candidate):
        progress(fault)


def unset_recipients(recipients: Iterable[Recipient]) -> list[str]:
    """A warning for each recipient whose variable is not set."""
    unset = [each.url_env for each in recipients if not os.environ.get(each.url_env)]
    return [f"{name} is not set here, so a notification to it would not be delivered." for name in unset]


@contextlib.contextmanager
def reporting_failure(plan: Plan, candidate: bool, progress: Progress) -> Iterator[None]:
    """Announce an error that ends the block, and let it go on."""
    try:
        yield
    except Exception as error:
        announce_failure(plan.notify, plan.model.id, describe(error), progress, candidate=candidate)
        raise


def _notify(
    recipients: Iterable[Recipient], decision: Decision, title: str, body: str, *, candidate: bool
) -> list[str]:
    """Gives a sentence for each recipient who was not reached. None holds a URL, since a URL is the secret."""
    wanting = [each for each in recipients if decision in each.when and (each.candidates or not candidate)]
    faults = ((each.url_env, _deliver(each.url_env, decision, title, body[:_MAX_BODY])) for each in wanting)
    return [f"The notification to {name} was not delivered: {fault}." for name, fault in faults if fault]


def _deliver(variable: str, decision: Decision, title: str, body: str) -> str | None:
    if not (url := os.environ.get(variable, "").strip()):
        return "that environment variable is not set"
    import apprise

    # apprise, and the libraries under it, log the URLs that they fail on.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
    kinds = {
        "pass": apprise.NotifyType.SUCCESS,
        "investigate": apprise.NotifyType.INFO,
        "open-review": apprise.NotifyType.WARNING,
    }
    kind = kinds.get(decision, apprise.NotifyType.FAILURE)
    attempts = len(RETRY_PAUSES) + 1
    patiently = Retrying(
        retry=retry_if_result(lambda delivered: not delivered),
        wait=wait_chain(*map(wait_fixed, RETRY_PAUSES)),
        stop=stop_after_attempt(attempts),
    )
    try:
        sender = apprise.Apprise()
        if not sender.add(url):
            return "it holds no URL that apprise knows, such as json://, slack:// or mailto://"
        patiently(sender.notify, title=title, body=body, notify_type=kind, body_format=apprise.NotifyFormat.TEXT)
    except RetryError:
        return f"{attempts} attempts failed. Check the URL and the service"
    except Exception as error:
        return f"apprise raised {type(error).__name__}"
    return None
